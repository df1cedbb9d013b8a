package weircmd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirmq/weir/internal/repair"
	"github.com/weirmq/weir/internal/restore"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal"
)

// longestAnswer bounds what is read of an answer to a question.
const longestAnswer = 1024

// examine reads the data directory that args name, or else the configuration's,
// prints what it finds, and calls damaged if a repair is both needed and possible.
func (p *program) examine(cmd *cobra.Command, args []string, damaged func(*repair.Directory) error) error {
	path, err := p.dataDir(args)
	if err != nil {
		return err
	} else if restore.Interrupted(disk.OS{}, path) { // a repair would pass off what has arrived as all there is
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
	answer, _ := bufio.NewReader(io.LimitReader(cmd.InOrStdin(), longestAnswer)).ReadString('\n') // no answer is a no
	return strings.EqualFold(strings.TrimSpace(answer), "yes")
}
