package weircmd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/repair"
	"github.com/weirmq/weir/cmd/internal/restore"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal"
)

// maxAnswerSize bounds what is read of an answer to a question.
const maxAnswerSize = 1024

// examine reads the data directory that args name, or else the configuration's,
// prints what it finds, and calls damaged if a repair is both needed and possible.
func (p *program) examine(cmd *cobra.Command, args []string, damaged func(*repair.Directory) error) error {
	path, err := p.dataDir(args)
	if err != nil {
		return err
	} else if restore.Interrupted(disk.OS{}, path) { // a repair would treat the partial data as complete
		return fmt.Errorf("a restore into %q has not finished; if it was interrupted, run `weir restore` again", path)
	}
	dir, err := repair.Examine(path, wal.Options{})
	if err != nil {
		return err
	}
	_, err = io.WriteString(cmd.OutOrStdout(), report(path, dir.Findings))
	if err = cmp.Or(err, dir.Unrepairable); err == nil && len(dir.Damage) > 0 {
		err = damaged(dir)
	}
	return errors.Join(err, dir.Close())
}

func (p *program) verify(cmd *cobra.Command, args []string) error {
	return p.examine(cmd, args, func(*repair.Directory) error {
		return fmt.Errorf("%w; restore it from a backup, or run `weir repair`", wal.ErrDamaged)
	})
}

func (p *program) repairCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "repair [data-dir]", Short: "Mend a damaged data directory, after saying what that gives up", Args: cobra.MaximumNArgs(1)}
	yes := cmd.Flags().Bool("yes", false, "repair without asking")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return p.examine(cmd, args, func(dir *repair.Directory) error {
			if !*yes && !confirmed(cmd) {
				return errors.New("nothing was changed; answer yes, or pass --yes, to repair")
			}
			setAside, err := dir.Repair()
			for _, path := range setAside {
				_, _ = fmt.Fprintf(cmd.OutOrStdout(), "set aside: %q\n", path) // the repair's outcome matters more
			}
			if err == nil {
				_, _ = fmt.Fprintln(cmd.OutOrStdout(), "The data directory is repaired.")
			}
			return err
		})
	}
	return cmd
}

func confirmed(cmd *cobra.Command) bool {
	_, _ = fmt.Fprint(cmd.OutOrStdout(), "Damaged files are kept in set-aside/. Type yes to repair: ")
	answer, _ := bufio.NewReader(io.LimitReader(cmd.InOrStdin(), maxAnswerSize)).ReadString('\n') // no answer is a no
	return strings.EqualFold(strings.TrimSpace(answer), "yes")
}

const logGapWarning = `Part of the log is unreadable, so it cannot be told how many entries those ranges held, if any. Groups
made in that part are gone, and so are streams made there and not used again. Expiry times and retention
that clients set before it are cleared. The entries, streams and groups that follow it are kept. All other
changes from there on are undone: deleted and trimmed entries come back, delayed entries may be appended
again, and groups go back to where they stood. Strings, hashes and sorted sets lack the changes in that
part, and keep those that follow it.
`

// report describes what verify and repair have found. Names are quoted, since a client chose them.
func report(dataDir string, f repair.Findings) string {
	var values string
	if f.Values > 0 {
		values = fmt.Sprintf(", values: %d", f.Values)
	}
	if len(f.Damage) == 0 {
		return fmt.Sprintf("%q is sound. Streams: %d, entries: %d%s.\n", dataDir, f.Streams, f.Entries, values)
	}
	var text strings.Builder
	for _, d := range f.Damage {
		fmt.Fprintf(&text, "damaged: %q: %s\n", d.Path, d.Problem)
	}
	switch {
	case f.Unrepairable != nil:
		return text.String()
	case len(f.Losses) == 0 && !f.LogGap:
		text.WriteString("A repair gives up nothing.\n")
	case len(f.Losses) > 0:
		text.WriteString("A repair gives up:\n")
	}
	for _, loss := range f.Losses {
		fmt.Fprintf(&text, "  stream %q: %s\n", loss.Stream, describe(loss))
	}
	if f.LogGap {
		text.WriteString(logGapWarning)
	}
	for _, r := range f.Renames {
		if r.From == "" {
			fmt.Fprintf(&text, "A stream that was made in the unreadable part is kept as %q.\n", r.To)
		} else {
			fmt.Fprintf(&text, "Stream %q, which was renamed or deleted in the unreadable part, is kept as %q.\n", r.From, r.To)
		}
	}
	fmt.Fprintf(&text, "It keeps streams: %d, entries: %d%s.\n", f.Streams, f.Entries, values)
	return text.String()
}

func describe(loss checkpoint.Loss) string {
	switch {
	case loss.From == "":
		return fmt.Sprintf("delayed or redriven entries: %d", loss.Entries)
	case loss.Entries > 0:
		return fmt.Sprintf("IDs %s to %s (entries: %d)", loss.From, loss.To, loss.Entries)
	case loss.To == "":
		return fmt.Sprintf("any IDs after %s", loss.From)
	}
	return fmt.Sprintf("any IDs after %s and before %s", loss.From, loss.To)
}
