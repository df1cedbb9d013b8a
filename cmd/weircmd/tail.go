package weircmd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/internal/fieldjson"
)

var errCountReached = errors.New("enough entries have been shown")

func (p *program) tailCommand() *cobra.Command {
	r := p.remote(&cobra.Command{Use: "tail STREAM", Short: "Print a stream's entries as they arrive", Args: cobra.ExactArgs(1)})
	after := r.Flags().String("after", "", "start after this `ID`; 0 is the beginning (default the stream's end)")
	count := r.Flags().Uint64P("count", "n", 0, "stop after `N` entries (default never)")
	return r.completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		var shown uint64
		err := r.client.Tail(ctx, args[0], *after, adminclient.Follower{
			Event: func(item adminclient.Item[adminclient.Event]) error {
				if item.Value.Gap != nil {
					return r.showGap(item)
				}
				err := r.showEntry(item)
				shown++
				if err == nil && shown == *count {
					return errCountReached
				}
				return err
			},
			Idle:    r.out.Flush,
			Lost:    func(err error) { r.note("weir: %v; trying again", err) },
			Resumed: func(after adminclient.Name) { r.note("weir: resumed after %s", after) },
		})
		if errors.Is(err, errCountReached) || ctx.Err() != nil && *count == 0 {
			return nil
		}
		return err
	})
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
	fields, err := fieldjson.Parse(item.Value.Fields)
	if err != nil {
		return fmt.Errorf("entry %s: %w", item.Value.ID, err)
	}
	words := []string{item.Value.ID.String()}
	for i := 0; i < len(fields); i += 2 {
		words = append(words, terminal.Word(string(fields[i]))+"="+terminal.Word(string(fields[i+1])))
	}
	return r.out.Line(nil, strings.Join(words, " "))
}
