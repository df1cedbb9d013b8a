package wal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/wal/internal/segment"
)

func TestAnyFlippedByteAfterCleanStopIsDamage(t *testing.T) {
	dir := closedLog(t, 6)
	for _, path := range []string{statePath(dir), segmentPath(dir, 1), segmentPath(dir, 5)} {
		for offset := range readFile(t, path) {
			mask := byte(1) << (offset % 8)
			flip(t, path, offset, mask)
			wantRefused(t, dir, ErrDamaged, path)
			wantOnlyDamage(t, dir, path)
			flip(t, path, offset, mask)
		}
	}
	wantEntries(t, openSmall(t, dir), 0, 6)
}

func TestBadEntryThatALaterOneVouchesForIsDamage(t *testing.T) {
	dir := killedLog(t, 3)
	path := segmentPath(dir, 1)
	// Its header is enough for the later entry to vouch.
	must(t, os.Truncate(path, 3*entrySize-1))
	for offset := entrySize; offset < 2*entrySize; offset++ {
		for _, mask := range []byte{0x01, 0x80} {
			flip(t, path, offset, mask)
			wantRefused(t, dir, ErrDamaged, path, fmt.Sprintf("entry 2 at offset %d", entrySize), "entry 3")
			flip(t, path, offset, mask)
		}
	}
}

func TestBadLastEntryOfSealedSegmentIsDamage(t *testing.T) {
	dir := killedLog(t, 4)
	flip(t, segmentPath(dir, 1), smallSegment-1, 1)
	wantRefused(t, dir, ErrDamaged, segmentPath(dir, 1), "entry 4")
}

func TestBadEntryThatARestartServedIsDamage(t *testing.T) {
	dir := killedLog(t, 2)
	kill(openSmall(t, dir))
	flip(t, segmentPath(dir, 1), 2*entrySize-1, 1)
	wantRefused(t, dir, ErrDamaged, "entry 2")
}

func TestChangedLengthAfterCleanStopIsDamage(t *testing.T) {
	dir := closedLog(t, 6)
	for _, path := range []string{segmentPath(dir, 1), segmentPath(dir, 5), statePath(dir)} {
		whole := readFile(t, path)
		for _, size := range []int{0, 1, entrySize, len(whole) - 1, len(whole) + 1} {
			must(t, os.Truncate(path, int64(size)))
			wantRefused(t, dir, ErrDamaged, path)
			writeFile(t, path, whole)
		}
	}
}

func TestMissingFileIsDamage(t *testing.T) {
	const first, middle, newest = "log/00000000000000000001", "log/00000000000000000005", "log/00000000000000000009"
	for name, c := range map[string]struct {
		last    uint64
		remove  []string
		mention string
	}{
		"first segment":           {10, []string{first}, "oldest segment is missing"},
		"middle segment":          {10, []string{middle}, "entries 5 to 8 are missing"},
		"newest segment":          {10, []string{newest}, "newest segment is missing"},
		"empty newest segment":    {8, []string{newest}, "newest segment is missing"},
		"every segment":           {10, []string{first, middle, newest}, "segment is missing"},
		"log folder":              {10, []string{"log"}, "folder is missing"},
		"record":                  {2, []string{"LOGSTATE"}, "record is missing"},
		"record and every entry":  {8, []string{"LOGSTATE", first, middle}, "record is missing"},
		"folder of an unused log": {0, []string{"log"}, "folder is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, dir := range []string{killedLog(t, c.last), closedLog(t, c.last)} {
				for _, name := range c.remove {
					must(t, os.RemoveAll(filepath.Join(dir, name)))
				}
				wantRefused(t, dir, ErrDamaged, dir, c.mention)
				if len(examine(t, nil, dir).Damage) == 0 {
					t.Error("Examine found no damage")
				}
			}
		})
	}
}

func TestDamageStopsAllTidying(t *testing.T) {
	dir := killedLog(t, 10)
	must(t, os.Truncate(segmentPath(dir, 9), entrySize+3))
	must(t, os.Rename(segmentPath(dir, 5), segmentPath(dir, 5)+".START"))
	wantRefused(t, dir, ErrDamaged, "entries 5 to 8")
}

func TestMisplacedSegmentIsDamage(t *testing.T) {
	dir := killedLog(t, 6)
	writeFile(t, segmentPath(dir, 5), readFile(t, segmentPath(killedLog(t, 6), 5)))
	wantRefused(t, dir, ErrDamaged, "another log")
	writeFile(t, segmentPath(dir, 5), readFile(t, segmentPath(dir, 1)))
	wantRefused(t, dir, ErrDamaged, "entry 1 where 5 belongs")
}

func TestReplayReportsDamageSinceOpen(t *testing.T) {
	for name, damage := range map[string]func(path string){
		"flipped bit":     func(path string) { flip(t, path, entrySize-1, 1) },
		"missing segment": func(path string) { must(t, os.Remove(path)) },
		"emptied segment": func(path string) { writeFile(t, path, nil) },
	} {
		dir := closedLog(t, 10)
		l := openSmall(t, dir)
		damage(segmentPath(dir, 5))
		var last uint64
		err := l.Replay(0, func(index uint64, _ []byte) error { last = index; return nil })
		if !errors.Is(err, ErrDamaged) || last != 4 {
			t.Errorf("%s: replayed to %d and returned %v", name, last, err)
		}
	}
}

func TestNewerFormatIsRefusedByName(t *testing.T) {
	// In a record and in an entry's header alike, byte 8 is the version and the
	// last four are the checksum.
	bump := func(b []byte) {
		b[8]++
		end := len(b) - crc32.Size
		binary.LittleEndian.PutUint32(b[end:], crc32.Checksum(b[:end], crc32.MakeTable(crc32.Castagnoli)))
	}
	dir := killedLog(t, 1)
	data := readFile(t, segmentPath(dir, 1))
	bump(data[1 : 1+segment.HeaderSize])
	writeFile(t, segmentPath(dir, 1), data)
	wantNewer(t, dir, segmentPath(dir, 1))

	data = append(readFile(t, statePath(dir)), "a new field"...)
	bump(data)
	writeFile(t, statePath(dir), data)
	wantNewer(t, dir, statePath(dir))
}

// wantNewer checks that both Open and Examine refuse dir for the file at path.
func wantNewer(t *testing.T, dir, path string) {
	t.Helper()
	mention := path + " has format version 3"
	wantRefused(t, dir, ErrNewerFormat, mention)
	if _, err := Examine(dir, on(nil, smallSegment)); !errors.Is(err, ErrNewerFormat) || !strings.Contains(err.Error(), mention) {
		t.Errorf("Examine returned %v, want %q", err, mention)
	}
}

// wantOnlyDamage checks that Examine lists the file at path and no other.
func wantOnlyDamage(t *testing.T, dir, path string) {
	t.Helper()
	s, err := Examine(dir, on(nil, smallSegment))
	must(t, err)
	defer s.Close()
	if damage := s.Damage; len(damage) != 1 || damage[0].Path != path {
		t.Fatalf("the damage is %v, want only %s", damage, path)
	}
}
