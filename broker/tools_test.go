package broker_test

import (
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/cmd/weircmd"
	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// runWeir runs a command line that must succeed, and returns its output.
func runWeir(t testing.TB, args ...string) string {
	t.Helper()
	var output strings.Builder
	if err := weircmd.Run(t.Context(), args, weircmd.Options{Stdout: &output}); err != nil {
		t.Fatalf("weir %s: %v\n%s", args[0], err, &output)
	}
	return output.String()
}

var soundReport = regexp.MustCompile(`^".*" is sound\. Streams: \d+, entries: (\d+)\.\n$`)

// verifiedEntries fails unless `weir verify` finds dir sound, and returns how many entries it holds.
func verifiedEntries(t testing.TB, dir string) int64 {
	t.Helper()
	report := runWeir(t, "verify", dir)
	match := soundReport.FindStringSubmatch(report)
	if match == nil {
		t.Fatalf("weir verify printed %q", report)
	}
	entries, _ := strconv.ParseInt(match[1], 10, 64) // it is digits
	return entries
}

// entriesInBackup unpacks and verifies a backup. It does not run `weir restore`, which
// waits for signals and so cannot run under synctest.
func entriesInBackup(t testing.TB, archive io.Reader) int64 {
	t.Helper()
	dir := testserver.Scratch(t)
	err := backup.Read(archive, nil, func(name string, contents io.Reader) error {
		path := filepath.Join(dir, name)
		if err := disk.MkdirAll(disk.OS{}, filepath.Dir(path)); err != nil {
			return err
		}
		return disk.WriteFrom(disk.OS{}, path, contents)
	})
	if err != nil {
		t.Fatal(err)
	}
	return verifiedEntries(t, dir)
}

// repairReport is what `weir repair` printed.
type repairReport string

func runRepair(t testing.TB, dir string) repairReport {
	t.Helper()
	return repairReport(runWeir(t, "repair", "--yes", dir))
}

// lines returns the lines that start with prefix, without it.
func (r repairReport) lines(prefix string) (found []string) {
	for line := range strings.SplitSeq(string(r), "\n") {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			found = append(found, rest)
		}
	}
	return found
}

func (r repairReport) damage() []string { return r.lines("damaged: ") }
func (r repairReport) losses() []string { return r.lines("  stream ") }
