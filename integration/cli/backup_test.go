package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// restored serves a new directory made from archive.
func restored(t *testing.T, archive string) *weir {
	w := &weir{shell: newShell(t)}
	w.write("broker.yaml", listeners)
	w.pipe(archive, "restore", "-").prints("Restored.*")
	w.run("verify").prints(".* is sound.*")
	w.serve()
	return w
}

// layout is the count of a stream's blocks, which checkpoints merge whenever they run.
var layout = regexp.MustCompile(`"radix-tree-\w+" :\d+`)

// state is every stream in full, with its groups, consumers and pending entries.
func (w *weir) state() (streams []string) {
	c := w.dial()
	for _, name := range c.Do("KEYS", "*").Items {
		streams = append(streams, name.Text+" "+layout.ReplaceAllString(c.Do("XINFO", "STREAM", name.Text, "FULL", "COUNT", "0").String(), ""))
	}
	slices.Sort(streams)
	return streams
}

func (s *shell) glob(pattern string) []string {
	names, err := filepath.Glob(s.path(pattern))
	s.ok(err)
	return names
}

// ballast adds more than the buffers between a broker and a reader hold.
func (w *weir) ballast() {
	c, value := w.dial(), testserver.Noise(0, 256<<10)
	for range 64 {
		c.Do("XADD", "ballast", "*", "data", value)
	}
}

func TestBackupUnderLoadWithASlowReader(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners+"memory: 256KiB")
	history, c := checker.New(checker.Options{Seed: 1}), w.dial()
	w.ballast()
	w.ok(history.Run(t.Context(), w.addr("resp"), checker.Load{Requests: 500}))
	checkpoints := func(n int) {
		for range n {
			before := w.read("data/MANIFEST")
			testserver.Eventually(t, "a checkpoint", func() bool { return w.read("data/MANIFEST") != before })
		}
	}
	// The counter runs through the backup's moment. The checker's clients pause for
	// it, so that their history says exactly what the copy must hold.
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	defer load.Wait()
	defer stop()
	var counted atomic.Int64
	counter := w.dial()
	load.Go(func() {
		for n := int64(1); ctx.Err() == nil; n++ {
			counter.Do("XADD", "counter", "MAXLEN", "20", fmt.Sprint(n, "-0"), "data", strings.Repeat("c", 4000))
			counted.Store(n)
		}
	})
	testserver.Eventually(t, "the counter to be trimmed", func() bool { return counted.Load() > 20 })
	known, least := history.Fork(), counted.Load()
	out, wait := w.pipeFrom(w.command("backup", "-"))
	var archive bytes.Buffer
	_, err := io.CopyN(&archive, out, 1)
	w.ok(err)
	most := counted.Load() + 1
	loaded := make(chan error, 1)
	load.Go(func() { loaded <- history.Run(ctx, w.addr("resp"), checker.Load{}) })
	c.Do("DEL", "ballast")
	for checkpoints(3); err == nil; checkpoints(2) {
		_, err = io.CopyN(&archive, out, 4<<20)
	}
	wait().prints("")
	stop()
	load.Wait()
	w.ok(<-loaded)

	copied := restored(t, archive.String())
	w.ok(known.Verify(copied.addr("resp")))
	if n := copied.dial().Do("XLEN", "ballast").Text; n != "64" {
		t.Fatalf("the stream that was deleted meanwhile has %s entries", n)
	}
	kept := copied.dial().Do("XRANGE", "counter", "-", "+").Items
	first, _ := strconv.ParseInt(strings.TrimSuffix(kept[0].Items[0].Text, "-0"), 10, 64)
	if last := first + 19; len(kept) != 20 || kept[19].Items[0].Text != fmt.Sprint(last, "-0") || last < least || last > most {
		t.Fatalf("the counter has %d entries from %d, and should end between %d and %d", len(kept), first, least, most)
	}
	w.ok(history.Verify(w.addr("resp")))

	// At rest, the copy is the same in every detail.
	w.run("backup", "rest.tar", "--json").prints(`{"bytes":\d+,"file":"rest.tar"}`)
	if got, want := restored(t, w.read("rest.tar")).state(), w.state(); !slices.Equal(got, want) {
		t.Fatalf("the restored state is\n%.3000q\nwant\n%.3000q", got, want)
	}
}

func TestBackupAndRestoreOverwriteNothing(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	w.run("publish", "s", "a=1").prints(".*")
	w.run("backup", "b.tar").prints(`Backed up to "b.tar".*`)
	info, err := os.Stat(w.path("b.tar"))
	if w.ok(err); info.Mode() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
	w.run("backup", "b.tar").fails("overwrites nothing")
	w.run("restore", "b.tar").fails("in use")
	w.server.Stop()
	w.run("restore", "b.tar").fails("overwrites nothing")
	w.run("restore", "broker.yaml", "new").fails("not an archive")
	w.pipe(w.read("b.tar")[:2000], "restore", "-", "new/data").fails("cut off")
	w.run("backup", "c.tar").fails("nothing is listening")
	if left := w.glob("*"); len(left) != 3 {
		t.Errorf("left behind: %q", left)
	}
}

func TestKilledRestoreIsRefusedAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	w.run("publish", "s", "a=1").prints(".*")
	archive := w.run("backup", "-").out
	s := newShell(t)
	s.write("broker.yaml", listeners)
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		cmd := s.command("restore", "-")
		input, err := cmd.StdinPipe()
		s.ok(err)
		wait := s.start(cmd)
		fmt.Fprint(input, archive[:len(archive)-2000])
		testserver.Eventually(t, "the restore to begin", func() bool { return len(s.glob("data/restoring/log/*")) > 0 })
		s.ok(cmd.Process.Signal(signal))
		if wait(); signal == os.Interrupt && len(s.glob("data")) > 0 {
			t.Fatal("an interrupted restore left its directory")
		}
	}
	s.run("serve").fails("LOGSTATE")
	s.run("repair", "--yes").fails("weir restore") // which would make an empty directory that starts
	s.run("verify").fails("weir restore")
	s.pipe(archive, "restore", "-").prints(".*entries: 1.")
}

func TestRestoreGoesWhereServeLooks(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	w.run("publish", "s", "a=1").prints(".*")
	archive := w.run("backup", "-").out
	for _, dir := range []string{"2026-12-26", "0123", "1.10", "True"} {
		s := newShell(t)
		s.write("broker.yaml", "data_dir: "+dir)
		s.pipe(archive, "restore", "-").prints("Restored.*")
		if len(s.glob(dir+"/LOGSTATE")) != 1 {
			t.Errorf("for %s the restore made %q", dir, s.glob("*"))
		}
	}
}

func TestBackupsOfEmptyAndRestoredBrokers(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	for _, work := range []func(*weir){
		func(*weir) {},
		(*weir).ballast,
		func(*weir) {},
		func(w *weir) { w.dial().Do("FLUSHALL") },
		func(w *weir) { w.run("publish", "s", "a=1").prints(".*") },
	} {
		work(w)
		next := restored(t, w.run("backup", "-").out)
		if got, want := next.state(), w.state(); !slices.Equal(got, want) {
			t.Fatalf("the restored state is\n%.300q\nwant\n%.300q", got, want)
		}
		w.server.Stop()
		w = next
	}
}

func TestBackupNamesDamage(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	w.run("publish", "s", "a=precious").prints(".*")
	const segment = "data/log/00000000000000000001"
	w.write(segment, strings.Replace(w.read(segment), "precious", "specious", 1))
	w.run("backup", "b.tar").fails("damaged", segment)
	if left := w.glob("*b*"); len(left) != 1 { // broker.yaml
		t.Errorf("left behind: %q", left)
	}
}

func TestStalledBackupDoesNotKeepWeirFromStopping(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	w.ballast()
	out, wait := w.pipeFrom(w.command("backup", "-"))
	_, err := io.CopyN(io.Discard, out, 1)
	if w.ok(err); w.server.Stop() != 0 {
		t.Fatal("weir failed")
	}
	_, err = io.Copy(io.Discard, out)
	w.ok(err)
	wait().fails("weir: ")
}

func TestRedirectedBackupIsForItsOwnerAlone(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	file, err := os.Create(w.path("monday.tar"))
	w.ok(err)
	defer file.Close()
	w.ok(file.Chmod(0o644))
	cmd := w.command("backup", "-")
	cmd.Stdout = file
	w.start(cmd)().prints("")
	if info, err := file.Stat(); err != nil || info.Mode().Perm() != 0o600 || info.Size() == 0 {
		t.Fatalf("the backup is %v, %v", info, err)
	}
}
