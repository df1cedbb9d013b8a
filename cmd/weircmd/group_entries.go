package weircmd

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/core"
)

// maxListedIDs is the most IDs that a sentence lists.
const maxListedIDs = 10

func (p *program) groupGiveUpCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "give-up STREAM GROUP ID...", Short: "Give entries up as dead letters, whether they are pending, in a backoff or undelivered",
		Args: cobra.MinimumNArgs(3), Example: "  weir group give-up orders billing 1767225600000-0 --reason 'no price'",
	})
	reason := r.Flags().String("reason", "", "the `text` for the dead letters' field _reason")
	return r.asks().completeInGroup(r.offerPending).withAction(func(ctx context.Context, args []string) error {
		return r.settle(ctx, args, adminclient.Arguments{"reason": adminclient.Name(*reason)}, "This gives up", "Gave up", func(o outcome) string {
			if o.DeadLetter == "" {
				return " The group has no dead-letter stream, so no dead letter is kept."
			}
			return fmt.Sprintf(" Dead letters go to stream %s.", o.DeadLetter)
		})
	})
}

func (p *program) groupSkipCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "skip STREAM GROUP ID...", Short: "Treat entries as acknowledged, whether they are pending, in a backoff or undelivered",
		Args: cobra.MinimumNArgs(3), Example: "  weir group skip orders billing 1767225600000-0 1767225600000-1",
	})
	return r.asks().completeInGroup(r.offerPending).withAction(func(ctx context.Context, args []string) error {
		return r.settle(ctx, args, adminclient.Arguments{}, "This skips", "Skipped", func(outcome) string { return "" })
	})
}

// settle runs give-up or skip on those IDs of args that the dry run finds. will and did begin the question and the
// report, and fate ends them.
func (r *remote) settle(ctx context.Context, args []string, body adminclient.Arguments, will, did string, fate func(outcome) string) error {
	ids, err := entryIDs(args[2:])
	if err != nil {
		return err
	}
	body["ids"] = ids
	what := func(o outcome) string {
		return fmt.Sprintf(" %s in %s.", entries(o.Count), groupName(args)) + fate(o) +
			sentenceIf(len(o.NotFound) > 0, "Already settled, or not in the stream: %s.", someIDs(o.NotFound))
	}
	change := adminclient.Change{Method: http.MethodPost, Path: groupPath(args, r.Name()), Body: body}
	plan, err := r.confirm(ctx, change, func(o outcome) string {
		if o.Count == 0 {
			return ""
		}
		return will + what(o)
	})
	if err != nil {
		return err
	} else if plan.Value.Count == 0 {
		return fmt.Errorf("nothing was changed: %s has no unsettled entry %s", groupName(args), someIDs(ids))
	}
	missing := slices.Sorted(slices.Values(plan.Value.NotFound))
	body["ids"] = slices.DeleteFunc(ids, func(id adminclient.Name) bool {
		_, found := slices.BinarySearch(missing, id)
		return found
	})
	done, err := r.client.Apply(ctx, change)
	if err != nil {
		return err
	}
	var record map[string]any
	_ = json.Unmarshal(done.JSON, &record) // it was decoded before
	done.Value.NotFound = append(done.Value.NotFound, plan.Value.NotFound...)
	record["not_found"] = done.Value.NotFound
	return r.out.Line(record, did+what(done.Value))
}

// entryIDs returns the IDs as the broker writes them.
func entryIDs(args []string) (ids []adminclient.Name, _ error) {
	for _, arg := range args {
		id, err := core.ParseID(arg)
		if err == nil {
			ids = append(ids, adminclient.Name(id.String()))
		} else if _, notPosition := parsePosition(arg, upperBound, time.Now()); notPosition == nil {
			return nil, fmt.Errorf("%.60q is not the ID of one entry; to skip all entries before a time, use `weir group seek STREAM GROUP --to TIME`", arg)
		} else {
			return nil, fmt.Errorf("%.60q: %w", arg, err)
		}
	}
	return ids, nil
}

func someIDs(ids []adminclient.Name) string {
	return listOrNone(ids[:min(len(ids), maxListedIDs)]) + sentenceIf(len(ids) > maxListedIDs, "and %d more", len(ids)-maxListedIDs)
}
