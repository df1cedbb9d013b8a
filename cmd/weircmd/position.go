package weircmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/quantity"
)

const (
	positionForms = "an ID, a local time such as 2026-03-01 14:05, an RFC 3339 time, an age such as 5m or 2d, beginning or end"
	// earliestClock and latestClock bound the IDs, in Unix milliseconds, that are taken to be made from a clock.
	earliestClock, latestClock = 1e12, 1e13
)

// bound says which end of a range a position is. A time such as 14:05 covers a minute: as a lowerBound it means the
// start of that minute, and as an upperBound its end.
type bound bool

const lowerBound, upperBound bound = false, true

// position adds a flag for a place in a stream. When the action runs, the result is empty or in a form that the API takes.
func (r *remote) position(name string, b bound, usage string) *string {
	var typed, value string
	r.Flags().Func(name, usage, func(text string) error {
		typed = text
		r.allowNextWords(func(word string) bool { // a date and a time without quotes
			_, _, err := terminal.ParseTime(typed+" "+word, time.Now())
			if errors.Is(err, terminal.ErrNotTime) || errors.Is(err, terminal.ErrZone) {
				return false
			}
			typed += " " + word
			return true
		})
		return nil
	})
	r.checks = append(r.checks, func() (err error) {
		if !r.Flags().Changed(name) {
			return nil
		} else if value, err = parsePosition(typed, b, time.Now()); err != nil {
			return fmt.Errorf("--%s %.60q: %w", name, typed, err)
		}
		return nil
	})
	r.Long = r.Short + ".\n\nA position is " + strings.Replace(positionForms, " an age", "\nan age", 1) + "."
	_ = r.RegisterFlagCompletionFunc(name, cobra.FixedCompletions([]string{"beginning", "end"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return &value
}

// parsePosition turns a time into RFC 3339, and Redis's symbols into words. The broker reads the other forms itself.
func parsePosition(text string, b bound, now time.Time) (string, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	_, notID := core.ParseID(text)
	_, notAge := quantity.ParseDuration(text)
	first, last, err := terminal.ParseTime(text, now)
	switch {
	case text == "beginning" || text == "-":
		return "beginning", nil
	case text == "end" || text == "+" || text == "$":
		return "end", nil
	case notID == nil || notAge == nil:
		return text, nil
	case errors.Is(err, terminal.ErrNotTime):
		return "", errors.New("expected " + positionForms)
	case b == upperBound:
		first = last
	case err == nil && first.After(now) && strings.Contains(text[:3], ":"): // just after midnight, it may mean yesterday
		err = errors.New("that time of day has not come yet today; give the date too")
	}
	return first.UTC().Format(time.RFC3339Nano), err
}

// justBefore returns the position that a tail must start after, in order to include the given one.
func justBefore(position string) string {
	if id, err := core.ParseID(position); err == nil {
		id, ok := id.Previous()
		if !ok {
			return "0-0"
		}
		return id.String()
	} else if at, err := time.Parse(time.RFC3339, position); err == nil {
		return at.Add(-time.Millisecond).Format(time.RFC3339Nano)
	}
	return position
}

// timeOfID returns the local time in an ID, or "" if the ID was not made from a clock.
func timeOfID(text string) string {
	if id, err := core.ParseID(text); err == nil && id.Ms > earliestClock && id.Ms < latestClock {
		return terminal.Time(int64(id.Ms))
	}
	return ""
}

// nextWords lets a flag take the arguments that follow it, from the one at index, for as long as take accepts them.
type nextWords struct {
	index int
	take  func(word string) bool
}

// allowNextWords is called while a flag is being parsed.
func (r *remote) allowNextWords(take func(word string) bool) {
	r.nextWords = append(r.nextWords, nextWords{r.Flags().NArg(), take})
}

// claimWords returns the arguments that no flag takes. A flag takes one only while the command has too many.
func (r *remote) claimWords(args []string, check cobra.PositionalArgs) []string {
	for _, flag := range slices.Backward(r.nextWords) {
		for flag.index < len(args) && check(r.Command, args) != nil && flag.take(args[flag.index]) {
			args = slices.Delete(slices.Clone(args), flag.index, flag.index+1)
		}
	}
	return args
}
