package weircmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/core"
)

var errCountReached = errors.New("enough entries have been shown")

func (p *program) tailCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "tail STREAM", Short: "Print a stream's entries as they arrive, or those of a period", Args: cobra.ExactArgs(1),
		Example: `  weir tail orders                              new entries, as they arrive
  weir tail orders --since 5m                   the last five minutes, and then new ones
  weir tail orders --until end                  every entry, and stop at the end
  weir tail orders --since 14:00 --until 14:05`,
	})
	after := r.position("after", lowerBound, "start after this `position`; 0 is the beginning")
	since := r.position("since", lowerBound, "start at this `position` (default end, or beginning with --until)")
	until := r.position("until", upperBound, "stop after this `position`, and never wait for new entries")
	count := r.Flags().Uint64P("count", "n", 0, "stop after `N` entries (default never)")
	r.MarkFlagsMutuallyExclusive("after", "since")
	return r.completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		from := cmp.Or(*after, justBefore(*since))
		if *until != "" {
			return r.showPeriod(ctx, args[0], cmp.Or(from, "0-0"), *until, *count)
		}
		return r.follow(ctx, args[0], from, *count)
	})
}

// showPeriod fixes the last entry first, so that it ends however fast entries arrive.
func (r *remote) showPeriod(ctx context.Context, stream, after, until string, count uint64) error {
	last, err := r.client.LastID(ctx, stream, until)
	if err != nil {
		return err
	}
	start, err := core.ParseID(after)
	if err != nil {
		if start, err = r.client.LastID(ctx, stream, after); err != nil {
			return err
		}
	}
	if !start.Less(last) {
		return r.noEntries(ctx, stream)
	}
	start, _ = start.Next()
	return printRows(r, r.client.Entries(ctx, stream, start.String(), last.String()), count, "No entries.", r.showEntry)
}

// noEntries tells an empty period from a stream that does not exist.
func (r *remote) noEntries(ctx context.Context, stream string) error {
	_, err := r.client.Stream(ctx, stream)
	r.noteIf(err == nil, "No entries.")
	return err
}

func (r *remote) follow(ctx context.Context, stream, after string, count uint64) error {
	var shown uint64
	err := r.client.Tail(ctx, stream, after, adminclient.Follower{
		Event: func(item adminclient.Item[adminclient.Event]) error {
			if item.Value.Gap != nil {
				return r.showGap(item)
			}
			err := r.showEntry(item)
			shown++
			if err == nil && shown == count {
				return errCountReached
			}
			return err
		},
		Idle:    r.out.Flush,
		Lost:    func(err error) { r.note("weir: %v; trying again", err) },
		Resumed: func(after adminclient.Name) { r.note("weir: resumed after %s", after) },
	})
	if errors.Is(err, errCountReached) || ctx.Err() != nil && count == 0 {
		return nil
	}
	return err
}

func (r *remote) showGap(item adminclient.Item[adminclient.Event]) error {
	if r.json {
		return r.out.Line(item.JSON, "")
	}
	err := r.out.Flush()
	r.note("weir: entries after %s, through %s, were removed before they could be shown", item.Value.Gap.After, item.Value.Gap.Through)
	return err
}

func (r *remote) showEntry(item adminclient.Item[adminclient.Event]) error {
	if r.json {
		return r.out.Line(item.JSON, "")
	}
	fields, err := item.Value.FlatFields()
	if err != nil {
		return fmt.Errorf("entry %s: %w", item.Value.ID, err)
	}
	words := []string{item.Value.ID.String()}
	for i := 0; i < len(fields); i += 2 {
		words = append(words, terminal.Word(string(fields[i]))+"="+terminal.Word(string(fields[i+1])))
	}
	return r.out.Line(nil, strings.Join(words, " "))
}
