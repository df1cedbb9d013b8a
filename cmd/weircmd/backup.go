package weircmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/weirmq/weir/cmd/internal/restore"
	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/internal/storage/disk"
)

func (p *program) backupCommand() *cobra.Command {
	r := p.remote(&cobra.Command{
		Use: "backup FILE", Short: "Copy a running broker's data to a new file, or with - to standard output", Args: cobra.ExactArgs(1),
	})
	return r.withAction(func(ctx context.Context, args []string) error {
		if args[0] != "-" {
			size, err := backup.Save(args[0], func(w io.Writer) error { return r.download(ctx, w) })
			if err != nil {
				return err
			}
			return r.out.Line(map[string]any{"file": args[0], "bytes": size}, fmt.Sprintf("Backed up to %q: %s, checked.", args[0], humanize.IBytes(uint64(size))))
		}
		if terminal.Is(r.OutOrStdout()) {
			return errors.New("a backup is not for a terminal; name a file, or redirect the output")
		} else if err := keepPrivate(r.OutOrStdout()); err != nil {
			return err
		}
		return backup.Send(r.OutOrStdout(), func(w io.Writer) error { return r.download(ctx, w) })
	})
}

// keepPrivate makes a redirected output readable only by its owner, because a shell creates the file readable by
// all. If another user owns the file, as under sudo, it may stay readable by its group.
func keepPrivate(output io.Writer) error {
	f, ok := output.(*os.File)
	if !ok {
		return nil
	}
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Mode().Perm()&0o077 == 0 {
		return err
	} else if err := f.Chmod(0o600); err != nil && info.Mode().Perm()&0o007 != 0 {
		return fmt.Errorf("every user could read the backup, and the output's mode cannot be changed: %w; "+
			"redirect to a new file after `umask 077`, or through `| cat` on a file system without modes", errors.Unwrap(err))
	}
	return nil
}

// download checks the archive on its way to w.
func (r *remote) download(ctx context.Context, w io.Writer) error {
	archive, err := r.client.Backup(ctx)
	if err != nil {
		return err
	}
	defer archive.Close()
	progress := terminal.Copying(r.ErrOrStderr(), "backing up")
	defer progress.Close()
	err = backup.Check(io.TeeReader(archive, io.MultiWriter(w, progress)), progress.Expect)
	if errors.Is(err, backup.ErrIncomplete) {
		return fmt.Errorf("%w, because the broker stopped or gave it up, or the connection was lost; see the broker's log", err)
	}
	return err
}

func (p *program) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use: "restore FILE [data-dir]", Short: "Make a new data directory from a backup, or with - from standard input",
		Args: cobra.RangeArgs(1, 2), RunE: p.restore,
	}
}

func (p *program) restore(cmd *cobra.Command, args []string) error {
	dir, err := p.dataDir(args[1:])
	if err != nil {
		return err
	}
	archive, progress := cmd.InOrStdin(), terminal.Copying(cmd.ErrOrStderr(), "restoring")
	if args[0] != "-" {
		f, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer f.Close()
		if info, err := f.Stat(); err == nil {
			progress.Expect(info.Size())
		}
		archive = f
	} else if terminal.Is(archive) {
		return errors.New("a backup cannot be typed; name a file, or redirect the input")
	}
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	found, err := restore.Into(disk.OS{}, dir, io.TeeReader(terminal.Interruptible(ctx, archive), progress))
	progress.Close()
	if err != nil {
		return fmt.Errorf("nothing was restored: %w", err)
	}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "Restored %q, and verified it. Streams: %d, entries: %d.\n", dir, found.Streams, found.Entries) // the outcome matters more
	return nil
}

// dataDir returns the directory that args name, or else the configuration's.
func (p *program) dataDir(args []string) (string, error) {
	switch file := p.configFile(); {
	case len(args) > 0 && args[0] == "":
		return "", errors.New("the data directory's name is empty")
	case len(args) > 0:
		return args[0], nil
	case file != "":
		return config.LoadDataDir(file)
	}
	return config.Default().DataDir, nil
}
