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

func (p *program) groupsCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "groups STREAM [GROUP]", Short: "List a stream's consumer groups, or show one with its members", Args: cobra.RangeArgs(1, 2),
	})
	return r.completeStreams(true).withAction(func(ctx context.Context, args []string) error {
		r.out.Table("GROUP", "CURSOR", "LAG", "PENDING", "OLDEST PENDING", "GIVEN UP", "CONSUMERS")
		if len(args) == 2 {
			return r.showGroup(ctx, args[0], args[1])
		}
		return printRows(r, r.client.Groups(ctx, args[0]), 0, "No groups.", r.groupRow)
	})
}

func (r *remote) groupRow(item adminclient.Item[adminclient.Group]) error {
	g, oldest := item.Value, "-"
	if g.Pending > 0 {
		oldest = age(g.OldestPendingMS)
	}
	return r.out.Row(item.JSON, g.Name, g.Cursor, g.Lag, g.Pending, oldest, g.GivenUp, g.Consumers)
}

func (r *remote) showGroup(ctx context.Context, stream, group string) error {
	item, err := r.client.Group(ctx, stream, group)
	if err != nil {
		return err
	}
	if err := r.groupRow(item); err != nil || r.json || len(item.Value.Members) == 0 {
		return err
	}
	r.out.Table("MEMBER", "PROTOCOL", "CONNECTED", "PENDING", "IDLE")
	for _, m := range item.Value.Members {
		connected := "no"
		if m.Connected {
			connected = "yes"
		}
		if err := r.out.Row(nil, m.Name, cmp.Or(m.Protocol, "-"), connected, m.Pending, age(m.IdleMS)); err != nil {
			return err
		}
	}
	err = r.out.Flush()
	r.noteIf(int64(len(item.Value.Members)) < item.Value.Consumers, "There are more members than the broker lists.")
	return err
}

func (p *program) pendingCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "pending STREAM GROUP", Short: "List the entries that a group was given and has not acknowledged", Args: cobra.ExactArgs(2),
	})
	consumer := r.Flags().String("consumer", "", "only those of the consumer with this `name`")
	count := r.Flags().Uint64P("count", "n", 0, "at most `N` entries (default all)")
	return r.completeStreams(true).withAction(func(ctx context.Context, args []string) error {
		r.out.Table("ID", "CONSUMER", "IDLE", "DELIVERIES")
		pending := r.client.Pending(ctx, args[0], args[1], *consumer)
		return printRows(r, pending, *count, "Nothing is pending.", func(item adminclient.Item[adminclient.Pending]) error {
			e := item.Value
			return r.out.Row(item.JSON, e.ID, cmp.Or(e.Consumer, "-"), age(e.IdleMS), e.Deliveries)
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
