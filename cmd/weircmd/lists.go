package weircmd

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
)

func (p *program) streamsCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "streams [PATTERN]", Short: "List streams, or those that match a pattern such as 'orders*'", Args: cobra.MaximumNArgs(1),
	})
	return r.completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		r.out.Table("STREAM", "ENTRIES", "SIZE", "LAST ID", "GROUPS", "LAG", "PENDING", "DELAYED")
		return printRows(r, r.client.Streams(ctx, append(args, "")[0]), 0, "No streams.", func(item adminclient.Item[adminclient.Stream]) error {
			s := item.Value
			if s.LastID == "" { // the user may know only its name
				return r.out.Row(item.JSON, s.Name, "-", "-", "-", "-", "-", "-", "-")
			}
			return r.out.Row(item.JSON, s.Name, s.Length, humanize.IBytes(s.Bytes), s.LastID, s.Groups, s.Lag, s.Pending, s.Delayed)
		})
	})
}

func (p *program) pendingCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "pending STREAM GROUP", Short: "List the entries that a group was given and has not acknowledged", Args: cobra.ExactArgs(2),
		Example: "  weir pending orders billing --until 10m",
	})
	consumer := r.Flags().String("consumer", "", "only those of the consumer with this `name`")
	since := r.position("since", lowerBound, "only those from this `position` on")
	until := r.position("until", upperBound, "only those up to and including this `position`")
	count := r.Flags().Uint64P("count", "n", 0, "at most `N` entries (default all)")
	return r.completeStreams(true).withAction(func(ctx context.Context, args []string) error {
		r.out.Table("ID", "CONSUMER", "IDLE", "DELIVERIES", "ADDED")
		pending := r.client.Pending(ctx, args[0], args[1], *consumer, *since, *until)
		return printRows(r, pending, *count, "Nothing is pending.", func(item adminclient.Item[adminclient.Pending]) error {
			e := item.Value
			return r.out.Row(item.JSON, e.ID, cmp.Or(e.Consumer, "-"), age(e.IdleMS), e.Deliveries, cmp.Or(timeOfID(string(e.ID)), "-"))
		})
	})
}

// printRows calls row for each item, or for the first limit unless that is 0. If there are none, it notes ifNone.
func printRows[T any](r *remote, items iter.Seq2[T, error], limit uint64, ifNone string, row func(T) error) error {
	var shown uint64
	for item, err := range items {
		if err == nil {
			err = row(item)
		}
		shown++
		if err != nil || shown == limit {
			return err
		}
	}
	r.noteIf(shown == 0, ifNone)
	return nil
}

func (r *remote) noteIf(due bool, text string) {
	if due && !r.json {
		r.note("%s", text)
	}
}

// age shows milliseconds no more finely than a person cares for.
func age(ms int64) string {
	d := time.Duration(min(ms, 1<<43)) * time.Millisecond
	if d >= 10*time.Second {
		d = d.Round(time.Second)
	}
	return d.String()
}
