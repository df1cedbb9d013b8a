package weircmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/terminal"
)

// outcome is what a change did, or would do.
type outcome = adminclient.Outcome

const alsoConfigured = "The configuration file has these settings too; change them there, or a restart may undo this."

var errNoSettings = errors.New("no setting was given, so there is nothing to change; --help lists them")

// asks marks a command that may ask before it acts.
func (r *remote) asks() *remote {
	r.Flags().Lookup("yes").Hidden = false
	return r
}

// confirm makes a dry run of a change, and asks if effect returns a sentence for its outcome. It fails unless the
// answer is yes or --yes was given.
func (r *remote) confirm(ctx context.Context, change adminclient.Change, effect func(outcome) string) (adminclient.Item[outcome], error) {
	plan, err := r.client.DryRun(ctx, change)
	if err != nil || r.yes {
		return plan, err
	}
	if text := effect(plan.Value); text != "" && !terminal.Confirm(ctx, r.InOrStdin(), r.ErrOrStderr(), text+"\nGo ahead?") {
		err = errors.New("nothing was changed; answer yes, or pass --yes")
	}
	return plan, err
}

// apply makes a change, and prints the broker's answer or what report says about it.
func (r *remote) apply(ctx context.Context, change adminclient.Change, report func(outcome) string) error {
	done, err := r.client.Apply(ctx, change)
	if err != nil {
		return err
	}
	return r.out.Line(done.JSON, report(done.Value))
}

// plural returns, for example, "1 entry" or "1,200 entries".
func plural(n int64, singular string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), singular, "")
}

func entries(n int64) string { return plural(n, "entry") }

// sentenceIf returns a sentence that follows another, or "" unless it is due.
func sentenceIf(due bool, format string, args ...any) string {
	if !due {
		return ""
	}
	return " " + fmt.Sprintf(format, args...)
}

// withTime shows an ID with the time that it holds.
func withTime(id adminclient.Name) string {
	at := timeOfID(string(id))
	return id.String() + sentenceIf(at != "", "(%s)", at)
}
