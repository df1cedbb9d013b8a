package integration

import (
	"bytes"
	encoding "encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// coldName would clear a terminal that it was printed to.
const coldName = "cold\x1b[2J"

// stoppedWeir has left three entries in a block file and one in its log.
func stoppedWeir(t *testing.T) *weir {
	w := startWeir(t, respOnly+"memory: 16KiB\n")
	c := w.dial()
	c.Do("MULTI")
	for ms := range 3 {
		c.Do("XADD", coldName, fmt.Sprint(ms+1), "f", strings.Repeat("cold", 500))
	}
	c.Do("EXEC")
	testserver.Eventually(t, "a checkpoint", func() bool { return infoNumber(t, c, "checkpoints") > 0 })
	c.Expect("XADD hot 1 f the-last-entry", `"1-0"`)
	stopCleanly(t, w)
	return w
}

// edit changes the one file of the data directory that a pattern matches, and returns its path.
func (w *weir) edit(pattern string, change func(data []byte)) string {
	w.t.Helper()
	paths, _ := filepath.Glob(filepath.Join(w.dir, "data", pattern))
	if len(paths) != 1 {
		w.t.Fatalf("%s matches %q", pattern, paths)
	}
	data, err := os.ReadFile(paths[0])
	must(w.t, err)
	change(data)
	must(w.t, os.WriteFile(paths[0], data, 0o600))
	return paths[0]
}

func flipIn(text string) func([]byte) {
	return func(data []byte) { data[bytes.LastIndex(data, []byte(text))] ^= 1 }
}

// expectRun runs a weir command in the broker's folder.
func (w *weir) expectRun(command, stdin string, code int, parts ...string) {
	w.t.Helper()
	output, got := program{dir: w.dir, stdin: stdin}.run(w.t, testserver.Weir(w.t), strings.Fields(command)...)
	for _, part := range parts {
		if got != code || !strings.Contains(output, part) || strings.Contains(output, "\x1b") {
			w.t.Fatalf("weir %s exited with %d, want %d and %q:\n%s", command, got, code, part, output)
		}
	}
}

func TestVerifyAndRepairABlock(t *testing.T) {
	w := stoppedWeir(t)
	w.expectRun("verify", "", 0, "is sound. Streams: 2, entries: 4.")
	w.expectRun("repair data", "", 0, "is sound")
	path := w.edit("blocks/*", flipIn("cold"))
	const loss = `stream "cold\x1b[2J": IDs 1-0 to 3-0 (entries: 3)`
	w.expectRun("verify", "", 1, path, loss, "weir repair")

	w.start()
	c := w.dial()
	if reply := c.Do("XRANGE", coldName, "-", "+").String(); !strings.Contains(reply, "-ERR") || !strings.Contains(reply, filepath.Base(path)) {
		t.Fatalf("a damaged block reads as %.300s", reply)
	}
	c.Expect("XLEN hot", ":1")
	w.expectRun("repair --yes", "", 1, "another Weir is using")
	stopCleanly(t, w)

	for _, refusal := range []string{"", "no\n", "y\n"} {
		w.expectRun("repair", refusal, 1, loss, "nothing was changed")
	}
	w.expectRun("repair", "Yes\r\n", 0, loss, "set aside: ", "is repaired")
	if kept, _ := filepath.Glob(filepath.Join(w.dir, "data/set-aside/*"+filepath.Base(path)+"*")); len(kept) != 1 {
		t.Fatalf("set-aside has %q", kept)
	}
	w.expectRun("verify", "", 0, "is sound. Streams: 2, entries: 1.")
	w.start()
	w.dial().Expect("XRANGE hot - +", `[["1-0" ["f" "the-last-entry"]]]`)
}

func TestLastEntryAfterACleanStop(t *testing.T) {
	w := stoppedWeir(t)
	path := w.edit("log/*", flipIn("the-last-entry"))
	w.expectRun("serve", "", 1, path, "weir verify")
	w.expectRun("repair --yes", "", 0, path, `stream "cold\x1b[2J": any IDs after 3-0`, "Part of the log is unreadable", "is repaired")
	w.start()
	w.dial().Expect("DBSIZE", ":1")
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	for _, pattern := range []string{"MANIFEST", "blocks/*", "state/*1"} {
		w := stoppedWeir(t)
		path := w.edit(pattern, func(header []byte) {
			header[8] = 3
			encoding.LittleEndian.PutUint32(header[28:], crc32.Checksum(header[:28], crc32.MakeTable(crc32.Castagnoli)))
		})
		for _, command := range []string{"serve", "verify", "repair --yes"} {
			w.expectRun(command, "", 1, path+" has format version 3")
		}
	}
}

func TestVerifyOfNoDataDirectory(t *testing.T) {
	w := &weir{t: t, dir: t.TempDir()}
	w.expectRun("verify", "", 1, "is not a data directory")
	w.expectRun("repair --yes .", "", 1, "is not a data directory")
	if left, _ := os.ReadDir(w.dir); len(left) > 0 {
		t.Fatalf("it has made %v", left)
	}
}
