package weircmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/adminclient"
	"github.com/weirmq/weir/cmd/internal/terminal"
)

func (p *program) findCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "find STREAM FIELD=VALUE|TEXT", Short: "Search a stream in the broker, and print the entries that match", Args: cobra.ExactArgs(2),
		Example: `  weir find orders sku=A-7 --since 2h        entries whose field sku is exactly A-7
  weir find orders 'timed out'               entries with that text in any name or value, in any case
  weir find orders --text 'retry=3'          the same, for text that looks like FIELD=VALUE
  weir find orders --field 'order id' 1042   a field whose name has more than letters, digits and _.:-`,
	})
	since := r.position("since", lowerBound, "search from this `position` (default beginning)")
	until := r.position("until", upperBound, "search up to and including this `position` (default end)")
	asText := r.Flags().Bool("text", false, "take the argument as text, even if it looks like FIELD=VALUE")
	field := r.Flags().String("field", "", "take the argument as the exact value of the field with this `name`")
	count := r.Flags().Uint64P("count", "n", 0, "stop after `N` matches, up to 10000 (default all)")
	r.MarkFlagsMutuallyExclusive("text", "field")
	return r.completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		search := adminclient.Search{Stream: args[0], Since: *since, Until: *until, Count: countText(*count)}
		var ifNone string
		switch match := pair.FindStringSubmatch(args[1]); {
		case *field != "":
			search.Field, search.Value = *field, args[1]
		case match != nil && !*asText:
			search.Field, search.Value = match[1], match[2]
			ifNone = fmt.Sprintf(" That was a search for an exact value of the field %s; add --text to look inside all values.", terminal.Word(match[1]))
		case args[1] == "":
			return errors.New("the text to find is empty; `weir tail STREAM --until end` prints every entry")
		default:
			search.Text = args[1]
		}
		scan, err := r.find(ctx, search)
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("the search was cancelled after about %s of %s", humanize.Comma(scan.Scanned), entries(scan.Total))
		} else if err != nil {
			return err
		}
		summary := fmt.Sprintf("Found %s among %s scanned.", entries(scan.Matched), humanize.Comma(scan.Scanned))
		if scan.Matched == 0 {
			summary += ifNone
		}
		err = r.out.Flush()
		r.noteIf(true, summary+sentenceIf(scan.Next != "", "To go on, pass --since %s.", scan.Next))
		return err
	})
}

// find prints the matches. It shows the progress between them as a bar, or without a terminal as a line now and then.
func (r *remote) find(ctx context.Context, search adminclient.Search) (adminclient.Scan, error) {
	screen := r.ErrOrStderr()
	bar, logLine, barShown := terminal.Counting(screen, "searching"), terminal.Phases(screen), false
	defer bar.Close()
	var scanned int64
	return r.client.Find(ctx, search, r.out.Flush, func(item adminclient.Item[adminclient.Event]) error {
		switch scan := item.Value.Progress; {
		case item.Value.ID != "":
			if barShown {
				bar.Close()
				barShown = false
			}
			return r.showEntry(item)
		case scan != nil && terminal.Is(screen):
			err := r.out.Flush()
			if scanned == 0 {
				bar.Expect(scan.Total)
			}
			bar.Add(int(scan.Scanned - scanned))
			scanned, barShown = scan.Scanned, true
			return err
		case scan != nil:
			logLine("searching", scan.Scanned, scan.Total)
		}
		return nil
	})
}
