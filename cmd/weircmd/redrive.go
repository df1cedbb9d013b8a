package weircmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/terminal"
)

func (p *program) redriveCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "redrive STREAM", Short: "Send the dead letters in a stream back to the groups that gave them up", Args: cobra.ExactArgs(1),
		Example: "  weir redrive orders-dead --start 2h",
	})
	start := r.position("start", lowerBound, "send back the dead letters from this `position` (default beginning)")
	end := r.position("end", upperBound, "send back those up to and including this `position` (default the last there is now)")
	count := r.Flags().Uint32P("count", "n", 0, "look at no more than `N` entries (default all)")
	return r.completeStreams(false).withAction(func(ctx context.Context, args []string) error {
		progress := terminal.Counting(r.ErrOrStderr(), "redriving")
		done, err := r.client.Redrive(ctx, args[0], *start, *end, int64(*count), progress.Add)
		progress.Close()
		if err != nil && done.Count > 0 {
			return fmt.Errorf("%w\nDead letters redriven before that: %d", err, done.Count)
		} else if err != nil {
			return err
		}
		text := fmt.Sprintf("Dead letters redriven: %d.", done.Count)
		if done.Skipped > 0 {
			text += fmt.Sprintf(" Skipped: %d, which are not dead letters, or whose group is gone or has them already.", done.Skipped)
		}
		return r.out.Line(done, text)
	})
}
