package weircmd

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/core/settings"
)

var groupColumns = []string{"GROUP", "CURSOR", "LAG", "PENDING", "OLDEST PENDING", "GIVEN UP", "CONSUMERS", "BACKLOG AGE", "PAUSED"}

func (p *program) groupsCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "groups [STREAM [GROUP]]", Short: "List all consumer groups or a stream's, or show one with its state and members", Args: cobra.MaximumNArgs(2),
		Example: `  weir groups                  all groups, the furthest behind first
  weir groups orders           those of one stream, by name
  weir groups orders billing   one group`,
	})
	return r.completeStreams(true).withAction(func(ctx context.Context, args []string) error {
		r.out.Table(groupColumns...)
		switch len(args) {
		case 2:
			return r.showGroup(ctx, args[0], args[1])
		case 1:
			return printRows(r, r.client.Groups(ctx, args[0]), 0, "No groups.", func(item adminclient.Item[adminclient.Group]) error {
				return r.out.Row(item.JSON, groupCells(item.Value)...)
			})
		}
		r.out.Table(append([]string{"STREAM"}, groupColumns...)...)
		return printRows(r, r.client.AllGroups(ctx), 0, "No groups.", func(item adminclient.Item[adminclient.Group]) error {
			return r.out.Row(item.JSON, append([]any{item.Value.Stream}, groupCells(item.Value)...)...)
		})
	})
}

func groupCells(g adminclient.Group) []any {
	oldest, backlog := "-", "-"
	if g.Pending > 0 {
		oldest = age(g.OldestPendingMS)
	}
	if g.BacklogAgeMS != nil {
		backlog = age(*g.BacklogAgeMS)
	}
	return []any{g.Name, g.Cursor, g.Lag, g.Pending, oldest, g.GivenUp, g.Consumers, backlog, yesOrNo(g.Paused)}
}

func yesOrNo(is bool) string {
	if is {
		return "yes"
	}
	return "no"
}

// showGroup prints a group with its findings. As JSON, they are one more key of the group's object.
func (r *remote) showGroup(ctx context.Context, stream, group string) error {
	item, err := r.client.Group(ctx, stream, group)
	if err != nil {
		return err
	}
	diagnosis, err := r.client.Diagnose(ctx, stream, group, "")
	if err != nil {
		return err
	} else if r.json {
		var found struct{ Findings json.RawMessage }
		_ = json.Unmarshal(diagnosis.JSON, &found) // it was decoded before
		return r.out.Row(fmt.Appendf(nil, `%s,"findings":%s}`, bytes.TrimSuffix(item.JSON, []byte("}")), found.Findings))
	}
	// An Output that has failed fails again at the end.
	g := item.Value
	_ = r.out.Row(nil, groupCells(g)...)
	r.out.Table()
	_ = r.out.Line(nil, "Policy: "+describeSettings(settings.Policy, g.Policy)+"\nFilter: "+listOrNone(g.Filter))
	for _, f := range diagnosis.Value.Findings {
		_ = r.out.Line(nil, "\n"+r.findingText(f.Value))
	}
	if len(g.Members) > 0 {
		_ = r.out.Line(nil, "")
	}
	r.out.Table("MEMBER", "PROTOCOL", "CONNECTED", "PENDING", "IDLE")
	for _, m := range g.Members {
		_ = r.out.Row(nil, m.Name, cmp.Or(m.Protocol, "-"), yesOrNo(m.Connected), m.Pending, age(m.IdleMS))
	}
	err = r.out.Flush()
	r.noteIf(int64(len(g.Members)) < g.Consumers, "There are more members than the broker lists.")
	return err
}
