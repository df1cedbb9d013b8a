package broker_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/internal/testkit/testserver"
	"github.com/weirmq/weir/wal"
)

// stalledBackup starts a backup that nobody reads yet.
func (b *onDisk) stalledBackup(ctx context.Context) (io.Reader, chan error) {
	r, w := io.Pipe()
	return r, started(func() error {
		defer w.Close()
		return b.Backup(ctx, w)
	})
}

// empty trims s to nothing, and lets the files go.
func (b *onDisk) empty() {
	b.must(func(tx *broker.Tx) error {
		_, err := tx.Trim("s", core.TrimOptions{By: core.ByMaxLen})
		return err
	})
	pass(3 * time.Second)
}

func (b *onDisk) files(folder string) []string {
	files, _ := filepath.Glob(filepath.Join(b.cfg.DataDir, folder, "*"))
	return files
}

func TestBackupOutlivesTheFilesThatItCopies(t *testing.T) {
	testserver.SkipIfShort(t)
	diskBubble(t, "memory: 1MiB", func(t *testing.T, b *onDisk) {
		for _, n := range []int{0, 100, 5000} { // empty, all in the log, and in every kind of file
			expect(t, b.fill(n, "s"), nil)
			first, firstDone := b.stalledBackup(t.Context())
			second, secondDone := b.stalledBackup(t.Context())
			expect(t, b.fill(5000, "s"), nil) // through a merge of the state files, and into a new segment
			b.empty()
			expect(t, entriesInBackup(t, first), int64(n))
			expect(t, entriesInBackup(t, second), int64(n))
			expect(t, errors.Join(<-firstDone, <-secondDone), nil)
			expect(t, len(b.files("blocks")), b.storage().BlockFiles)
			expect(t, len(b.files("log")), 1)
		}
	})
}

func TestStalledBackupLetsGo(t *testing.T) {
	for want, end := range map[string]func(*onDisk, context.CancelFunc){
		"context canceled":     func(_ *onDisk, cancel context.CancelFunc) { cancel() },
		"the broker is closed": func(b *onDisk, _ context.CancelFunc) { b.close() },
		"the disk is full":     func(b *onDisk, _ context.CancelFunc) { b.disk.Free.Store(1<<30 - 1) },
	} {
		diskBubble(t, "memory: 1MiB\nlimits: {min_free_disk: 1GiB}", func(t *testing.T, b *onDisk) {
			expect(t, b.fill(2000, "s"), nil)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			archive, done := b.stalledBackup(ctx)
			b.empty()
			expect(t, len(b.files("blocks")) > 0, true)
			end(b, cancel)
			pass(3 * time.Second)
			expect(t, len(b.files("blocks")), 0)
			expect(t, backup.Check(archive, nil), backup.ErrIncomplete)
			if err := <-done; err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("got %v, want %s", err, want)
			}
		})
	}
}

func TestBackupReportsDamage(t *testing.T) {
	for _, folder := range []string{"blocks", "log", "state"} {
		diskBubble(t, "memory: 1MiB", func(t *testing.T, b *onDisk) {
			expect(t, b.fill(1000, "s"), nil)
			b.storage()
			path := b.files(folder)[0]
			data, err := os.ReadFile(path)
			expect(t, err, nil)
			data[len(data)/2] ^= 1
			expect(t, os.WriteFile(path, data, 0o600), nil)
			var archive bytes.Buffer
			if err = b.Backup(t.Context(), &archive); folder == "state" { // which has a twin
				expect(t, err, nil)
				expect(t, entriesInBackup(t, &archive), 1000)
				return
			}
			expect(t, errors.Is(err, wal.ErrDamaged), true)
			if err := backup.Check(&archive, nil); err == nil || !strings.Contains(err.Error(), filepath.Base(path)) {
				t.Fatalf("the reader was told %v", err)
			}
		})
	}
}

func TestBackupOfAClosedBroker(t *testing.T) {
	diskBubble(t, "", func(t *testing.T, b *onDisk) {
		b.close()
		expect(t, b.Backup(t.Context(), io.Discard), broker.ErrClosed)
	})
}
