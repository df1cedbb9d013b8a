package repair

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/testserver"
	"github.com/weirmq/weir/wal"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var smallSegments = disk.Setup{FS: disk.OS{}, SegmentSize: 600}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir, memory string) (*broker.Broker, error) {
	t.Helper()
	cfg, err := config.Parse(fmt.Appendf(nil, "{data_dir: %q, memory: %s, adapters: []}", dir, memory), "broker.yaml")
	must(t, err)
	return broker.Open(context.Background(), cfg, broker.Options{Disk: smallSegments})
}

// runBroker runs each step as a batch of its own, and stops cleanly.
func runBroker(t *testing.T, dir, memory string, steps ...func(*broker.Broker)) {
	t.Helper()
	b, err := open(t, dir, memory)
	must(t, err)
	for _, step := range steps {
		step(b)
	}
	must(t, b.Close())
}

func do(t *testing.T, fn func(*broker.Tx) error) func(*broker.Broker) {
	return func(b *broker.Broker) { must(t, b.Do(t.Context(), fn)) }
}

// add appends entries with the IDs from-0 to to-0, in one batch.
func add(t *testing.T, stream string, from, to uint64) func(*broker.Broker) {
	return do(t, func(tx *broker.Tx) (err error) {
		for ms := from; ms <= to && err == nil; ms++ {
			fields := [][]byte{[]byte("v"), fmt.Appendf(nil, "<%s %d>", stream, ms)}
			_, err = tx.Append(stream, fields, core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: ms}})
		}
		return err
	})
}

// checkpointed waits until the block files have every entry.
func checkpointed(t *testing.T) func(*broker.Broker) {
	return func(b *broker.Broker) {
		testserver.Eventually(t, "a checkpoint", func() (done bool) {
			do(t, func(tx *broker.Tx) error {
				done = tx.Storage().Unwritten == 0
				return nil
			})(b)
			return done
		})
	}
}

// sample returns a directory with two block files, pending entries, and several
// segments after its checkpoint.
func sample(t *testing.T) files {
	dir := t.TempDir()
	both := func(from, to uint64) func(*broker.Broker) {
		return func(b *broker.Broker) { add(t, "a", from, to)(b); add(t, "b", from, to)(b); checkpointed(t)(b) }
	}
	consume := do(t, func(tx *broker.Tx) error {
		_, err := tx.Read("a", "g", "c", core.ReadOptions{Count: 3})
		return err
	})
	runBroker(t, dir, "1KiB", do(t, func(tx *broker.Tx) error { return tx.CreateGroup("a", "g", core.GroupOptions{MakeStream: true}) }),
		both(1, 20), consume, both(21, 40))
	steps := []func(*broker.Broker){consume}
	for ms := uint64(41); ms < 60; ms += 2 {
		steps = append(steps, add(t, "a", ms, ms+1), add(t, "b", ms, ms+1))
	}
	runBroker(t, dir, "1MiB", steps...)
	return readFiles(t, dir)
}

// files is a directory's contents by path.
type files map[string]string

func readFiles(t *testing.T, dir string) files {
	t.Helper()
	all := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && path != "LOCK" {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, path))
			all[path] = string(data)
		}
		return err
	}))
	return all
}

// write fills a new directory.
func (f files) write(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, folder := range []string{"log", "blocks", "state"} {
		must(t, os.Mkdir(filepath.Join(dir, folder), 0o700))
	}
	for path, data := range f {
		must(t, os.WriteFile(filepath.Join(dir, path), []byte(data), 0o600))
	}
	return dir
}

// flip changes one bit of a file.
func (f files) flip(path string, at int) {
	data := []byte(f[path])
	data[at] ^= 1 << (at % 8)
	f[path] = string(data)
}

// spoil flips a bit in the text, wherever a file in that folder has it.
func (f files) spoil(t *testing.T, folder, text string) {
	t.Helper()
	for path, data := range f {
		if at := strings.Index(data, text); at >= 0 && strings.HasPrefix(path, folder) {
			f.flip(path, at)
			return
		}
	}
	t.Fatalf("no file in %s has %q", folder, text)
}

// contents is all that a client can read.
type contents struct {
	entries map[string]map[core.ID]string
	groups  string
	bytes   map[string]int64
}

// serve reads everything through a broker. The error is that of the start or of a read.
func serve(t *testing.T, dir string) (c contents, err error) {
	t.Helper()
	b, err := open(t, dir, "1MiB")
	if err != nil {
		return c, err
	}
	c = contents{entries: map[string]map[core.ID]string{}, bytes: map[string]int64{}}
	err = b.Do(t.Context(), func(tx *broker.Tx) error {
		names, _ := tx.Scan(0, 0)
		for _, name := range names {
			if err := c.read(tx, name); err != nil {
				return err
			}
		}
		return nil
	})
	must(t, b.Close())
	return c, err
}

func (c *contents) read(tx *broker.Tx, name string) error {
	info, infoErr := tx.Stream(name)
	groups, groupsErr := tx.Groups(name)
	entries, err := tx.Range(name, core.RangeOptions{End: core.MaxID()})
	if err = errors.Join(infoErr, groupsErr, err); err != nil {
		return err
	}
	c.entries[name], c.bytes[name] = map[core.ID]string{}, info.Bytes
	for _, g := range groups {
		c.groups += fmt.Sprint(name, g.Name, g.Cursor, g.Pending, g.FirstPending, g.LastPending, ";")
	}
	for entry, err := range entries.All() {
		if err != nil {
			return err
		}
		c.entries[name][entry.ID] = string(broker.MessageOf(name, entry).Payload)
	}
	return nil
}

func examine(t *testing.T, dir string) *Directory {
	t.Helper()
	d, err := Examine(dir, wal.Options{Disk: smallSegments})
	must(t, err)
	return d
}

// mend repairs a directory, and returns what was found and what is then served.
func mend(t *testing.T, dir string) (Findings, contents) {
	t.Helper()
	d := examine(t, dir)
	_, err := d.Repair()
	must(t, errors.Join(err, d.Close()))
	after := examine(t, dir)
	must(t, after.Close())
	if len(after.Damage) > 0 || after.Entries != d.Entries || after.Streams != d.Streams {
		t.Fatalf("a repair promised %+v, and left %+v", d.Findings, after.Findings)
	}
	c, err := serve(t, dir)
	must(t, err)
	return d.Findings, c
}
