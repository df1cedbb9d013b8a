package restore_test

import (
	"compress/gzip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/cmd/internal/restore"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// restoreVersion1 restores an archive that a release with format version 1 wrote. It
// has 40 entries and a group, partly in a checkpoint and partly in the log.
func restoreVersion1(t *testing.T) (dir string) {
	f, err := os.Open("testdata/version1.tar.gz")
	ok(t, err)
	defer f.Close()
	archive, err := gzip.NewReader(f)
	ok(t, err)
	dir = filepath.Join(t.TempDir(), "data")
	_, err = restore.Into(disk.OS{}, dir, archive)
	ok(t, err)
	return dir
}

func serve(t *testing.T, dir string) (*adaptertest.Broker, *resptest.Conn) {
	b := adaptertest.Start(t, fmt.Sprintf("{data_dir: %q, memory: 4KiB, adapters: [{type: resp, listen: '127.0.0.1:0'}]}", dir), resp.Type)
	return b, resptest.Dial(t, b.Addr())
}

func TestVersion1BackupOpensWholeAndBecomesVersion2(t *testing.T) {
	dir := restoreVersion1(t)
	expectWhole := func(c *resptest.Conn) {
		if n := len(c.Do("XRANGE", "orders", "-", "+").Items); n != 40 {
			t.Fatalf("there are %d entries", n)
		}
		c.Expect("XRANGE orders 7 8", `[["8-1" ["n" "8" "pad" "`+strings.Repeat("x", 40)+`"]]]`)
		c.Expect("XPENDING orders billing", `[:4 "2-1" "5-1" [["ann" "4"]]]`)
	}
	version := func(name string) byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		ok(t, err)
		return data[8]
	}
	b, c := serve(t, dir)
	if expectWhole(c); version("LOGSTATE") != 2 {
		t.Fatal("a Weir that reads only version 1 would not refuse the directory")
	}
	c.Do("XADD", "later", "*", "f", strings.Repeat("v", 2000))
	testserver.Eventually(t, "a checkpoint", func() bool { return version("MANIFEST") == 2 })
	if version("blocks/00000000000000000004") != 1 {
		t.Fatal("the versions are not mixed")
	}
	b.Restart()
	expectWhole(resptest.Dial(t, b.Addr()))

	var archive strings.Builder
	ok(t, b.Backup(t.Context(), &archive))
	dir = t.TempDir()
	_, err := restore.Into(disk.OS{}, dir, strings.NewReader(archive.String()))
	ok(t, err)
	_, c = serve(t, dir)
	expectWhole(c)
	c.Expect("XLEN later", ":1")
}

func TestOnlyItsOwnerCanReadADataDirectory(t *testing.T) {
	dir := restoreVersion1(t)
	ok(t, os.Truncate(filepath.Join(dir, "MANIFEST.twin"), 1)) // which a start sets aside
	_, c := serve(t, dir)
	c.Do("XADD", "later", "*", "f", strings.Repeat("v", 2000))
	testserver.Eventually(t, "a checkpoint", func() bool { return !strings.Contains(c.Do("INFO", "storage").Text, "checkpoints:0") })
	_, err := os.Stat(filepath.Join(dir, "set-aside/MANIFEST.twin"))
	ok(t, err)
	ok(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if info, gone := entry.Info(); gone == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}
