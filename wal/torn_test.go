package wal

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/segment"
)

// wantCut checks that Open keeps the entries up to last, saves and logs the rest
// of the first segment, and leaves a log that works.
func wantCut(t *testing.T, dir string, last uint64) {
	t.Helper()
	offset := int(last) * entrySize
	torn := readFile(t, segmentPath(dir, 1))[offset:]
	var logged bytes.Buffer
	l, err := Open(dir, Options{Disk: disk.Setup{SegmentSize: smallSegment}, Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	must(t, err)
	defer l.Close()
	wantEntries(t, l, 0, last)

	name := fmt.Sprintf("%020d-%d.torn", 1, offset)
	if saved := readFile(t, filepath.Join(dir, "set-aside", name)); !bytes.Equal(saved, torn) {
		t.Errorf("set aside %q, want %q", saved, torn)
	}
	if !strings.Contains(logged.String(), "WARN") || !strings.Contains(logged.String(), name) {
		t.Errorf("logged %q", logged.String())
	}
	commit(t, l, last+1)
	wantEntries(t, l, 0, last+1)
}

func TestTornTailIsSetAsideAndCut(t *testing.T) {
	for _, kept := range []int64{1, 5, segment.HeaderSize, segment.HeaderSize + 1, entrySize - 1} {
		dir := killedLog(t, 3)
		must(t, os.Truncate(segmentPath(dir, 1), 2*entrySize+kept))
		wantCut(t, dir, 2)
	}
}

func TestZeroFilledTailIsNotReadAsEntries(t *testing.T) {
	dir := killedLog(t, 2)
	must(t, os.Truncate(segmentPath(dir, 1), 4096))
	l := openSmall(t, dir)
	wantEntries(t, l, 0, 2)
	if size := len(readFile(t, segmentPath(dir, 1))); size != 2*entrySize || exists(filepath.Join(dir, "set-aside")) {
		t.Errorf("the segment has %d bytes, or the zeros were set aside", size)
	}
	commit(t, l, 3)
	wantEntries(t, l, 0, 3)
}

func TestOnlyAnOpenLogHasZerosAfterItsEntries(t *testing.T) {
	dir := t.TempDir()
	l := openSmall(t, dir)
	commit(t, l, 5)
	size := func(first uint64) int { return len(readFile(t, segmentPath(dir, first))) }
	if size(1) != 4*entrySize || size(5) != smallSegment {
		t.Errorf("the sealed segment has %d bytes, and the newest %d", size(1), size(5))
	}
	if must(t, l.Close()); size(5) != entrySize {
		t.Errorf("after Close the newest segment has %d bytes", size(5))
	}
}

func TestUnsyncedEntriesMayTearInAnyOrder(t *testing.T) {
	dir := t.TempDir()
	l := openSmall(t, dir)
	commit(t, l, 1)
	must(t, l.Append(batchFor(2)))
	must(t, l.Append(batchFor(3)))
	kill(l)
	data := readFile(t, segmentPath(dir, 1))
	clear(data[entrySize : 2*entrySize])
	writeFile(t, segmentPath(dir, 1), data)
	wantCut(t, dir, 1)
}

func TestPayloadThatLooksLikeAnEntryProvesNothing(t *testing.T) {
	dir := t.TempDir()
	l := openSmall(t, dir)
	commit(t, l, 1)
	ownEntry := readFile(t, segmentPath(dir, 1))[:entrySize]
	payload := binary.AppendUvarint(ownEntry, segment.HeaderSize)
	payload = segment.AppendHeader(payload, segment.Header{Index: 3, Synced: 2}, nil)
	must(t, l.Append(payload))
	kill(l)
	flip(t, segmentPath(dir, 1), entrySize, 0xff)
	wantCut(t, dir, 1)
}

func TestEarlierCopyIsNotOverwritten(t *testing.T) {
	dir := killedLog(t, 0)
	for _, torn := range []string{"first", "second"} {
		writeFile(t, segmentPath(dir, 1), []byte(torn))
		kill(openSmall(t, dir))
	}
	saved, name := readTree(t, filepath.Join(dir, "set-aside")), fmt.Sprintf("%020d-0.torn", 1)
	if saved[name] != "first" || saved[name+".2"] != "second" {
		t.Fatalf("set aside %q", saved)
	}
}

func TestLeftoverTruncationFilesAreSetAsideNotObeyed(t *testing.T) {
	for _, suffix := range []string{".START", ".END", ".TEMP", ".START.TEMP", ".END.TEMP"} {
		t.Run(suffix, func(t *testing.T) {
			dir := closedLog(t, 10)
			leftover := segmentPath(dir, 5) + suffix
			writeFile(t, leftover, []byte("left over"))
			wantEntries(t, openSmall(t, dir), 0, 10)
			saved := readFile(t, filepath.Join(dir, "set-aside", filepath.Base(leftover)))
			if exists(leftover) || string(saved) != "left over" {
				t.Errorf("still in the log: %t; set aside as %q", exists(leftover), saved)
			}
		})
	}
}

func TestUnrelatedFilesAreLeftAlone(t *testing.T) {
	dir := closedLog(t, 6)
	others := []string{filepath.Join(dir, "log", ".DS_Store"), segmentPath(dir, 5) + ".bak", segmentPath(dir, 0)}
	for _, path := range others {
		writeFile(t, path, []byte("other"))
	}
	wantEntries(t, openSmall(t, dir), 0, 6)
	for _, path := range others {
		if !exists(path) {
			t.Errorf("%s was removed", path)
		}
	}
}
