package restore_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/cmd/internal/restore"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/testserver"
	"github.com/weirmq/weir/wal"
)

const entries = 5

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sample returns a small archive with every kind of file.
func sample(t *testing.T) []byte {
	b := adaptertest.Start(t, "adapters: []\nmemory: 1KiB")
	for range entries {
		b.Must(func(tx *broker.Tx) error {
			_, err := tx.Append("s", [][]byte{[]byte("data"), make([]byte, 600)}, core.AppendOptions{})
			return err
		})
	}
	var archive bytes.Buffer
	ok(t, b.Backup(t.Context(), &archive))
	if !bytes.Contains(archive.Bytes(), []byte("blocks/")) {
		t.Fatal("the sample has no block file")
	}
	return archive.Bytes()
}

func TestEveryCutAndEveryChangedByteIsNoticed(t *testing.T) {
	testserver.SkipIfShort(t)
	archive := sample(t)
	ok(t, backup.Check(bytes.NewReader(archive), nil))
	for i := 0; i < len(archive); i += 7 {
		if err := backup.Check(bytes.NewReader(archive[:i]), nil); !errors.Is(err, backup.ErrIncomplete) {
			t.Fatalf("a cut at %d gave %v", i, err)
		}
		archive[i] ^= 1
		if backup.Check(bytes.NewReader(archive), nil) == nil {
			t.Fatalf("a change at %d passed", i)
		}
		archive[i] ^= 1
	}
	if backup.Check(bytes.NewReader(slices.Concat(archive, archive)), nil) == nil {
		t.Fatal("two archives passed for one")
	}
}

type member struct {
	name string
	data []byte
}

// forgery is a snapshot of any files, whose archive has a good checksum.
type forgery struct {
	checkpoint.Snapshot
	members []member
}

func (forgery) Size() int64 { return 0 }

func (f forgery) Copy(put checkpoint.PutFile) (err error) {
	for _, m := range f.members {
		err = errors.Join(err, put(m.name, int64(len(m.data)), func(w io.Writer) error { _, err := w.Write(m.data); return err }))
	}
	return err
}

func refused(t *testing.T, archive io.Reader, want string) {
	t.Helper()
	root := t.TempDir()
	_, err := restore.Into(disk.OS{}, filepath.Join(root, "a", "data"), archive)
	if left, _ := os.ReadDir(root); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
		t.Errorf("got %v and left %v, want %s", err, left, want)
	}
}

func TestForgedArchivesLeaveNothing(t *testing.T) {
	testserver.SkipIfShort(t)
	archive := sample(t)
	var good []member
	ok(t, backup.Read(bytes.NewReader(archive), nil, func(name string, contents io.Reader) error {
		data, err := io.ReadAll(contents)
		good = append(good, member{name, data})
		return err
	}))
	forged := func(members ...member) io.Reader {
		var out bytes.Buffer
		ok(t, backup.Write(t.Context(), &out, forgery{members: members}))
		return &out
	}
	for _, name := range []string{"../../x", filepath.Join(t.TempDir(), "x"), "log/../../../x", `..\x`, "LOCK", "LOGSTATE\n", "log/1"} {
		refused(t, forged(append(good, member{name, nil})...), "not a file of a data directory")
	}
	refused(t, forged(append(good, good[0])...), "twice")
	for i, m := range good {
		refused(t, forged(slices.Delete(slices.Clone(good), i, i+1)...), "damaged")
		m.data[len(m.data)-1] ^= 1
		refused(t, forged(good...), m.name)
		m.data[len(m.data)-1] ^= 1
	}

	linked := bytes.NewBuffer(slices.Clone(archive[:1024])) // the label
	ok(t, tar.NewWriter(linked).WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "MANIFEST", Linkname: "../../x"}))
	refused(t, linked, "not a plain file")
	refused(t, bytes.NewReader(bytes.Replace(archive, []byte("weir backup 2"), []byte("weir backup 3"), 1)), "newer Weir")
}

// stepping calls before ahead of each creation of a file and each sync of a folder.
type stepping struct {
	disk.OS
	before func() error
}

func (s stepping) Create(path string) (disk.File, error) {
	if err := s.before(); err != nil {
		return nil, err
	}
	return s.OS.Create(path)
}

func (s stepping) SyncDir(string) error { return s.before() }

func TestFailureAtAnyStepLeavesNothing(t *testing.T) {
	archive := sample(t)
	for failAt := 1; ; failAt++ {
		dir, step := testserver.Scratch(t), 0
		_, err := restore.Into(stepping{before: func() error {
			if step++; step == failAt {
				return syscall.ENOSPC
			}
			return nil
		}}, dir, bytes.NewReader(archive))
		if step < failAt {
			ok(t, err)
			return
		} else if left, _ := os.ReadDir(dir); !errors.Is(err, syscall.ENOSPC) || len(left) > 0 {
			t.Fatalf("step %d gave %v and left %v", failAt, err, left)
		}
	}
}

func TestKillAtAnyStepLeavesAllOrARefusal(t *testing.T) {
	archive, dir := sample(t), testserver.Scratch(t)
	ok(t, os.Mkdir(filepath.Join(dir, "lost+found"), 0o700))
	var kills []string
	_, err := restore.Into(stepping{before: func() error {
		kills = append(kills, testserver.Scratch(t))
		return os.CopyFS(kills[len(kills)-1], os.DirFS(dir))
	}}, dir, bytes.NewReader(archive))
	ok(t, err)
	for i, killed := range kills[1:] { // the first came before any change
		log, err := wal.Open(killed, wal.Options{})
		if err == nil {
			if log.LastIndex() < entries || len(log.Checkpoints().Manifest().Files) == 0 {
				t.Fatalf("step %d left a part that opens", i)
			}
			ok(t, log.Close())
		} else if found, err := restore.Into(disk.OS{}, killed, bytes.NewReader(archive)); err != nil || found.Entries != entries {
			t.Fatalf("after step %d, another restore gave %v and %d entries", i, err, found.Entries)
		}
	}
}
