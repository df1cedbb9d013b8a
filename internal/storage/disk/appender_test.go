package disk

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// newAppender opens an empty log. path gives the file of the segment that starts at an index.
func newAppender(t testing.TB, segmentSize int) (_ *appender, path func(first uint64) string) {
	dir := t.TempDir()
	path = func(first uint64) string { return filepath.Join(dir, fmt.Sprintf("%020d", first)) }
	if err := Touch(OS{}, path(1)); err != nil {
		t.Fatal(err)
	}
	opened, err := OS{}.OpenAppender(Tail{Dir: dir, First: 1, SegmentSize: segmentSize})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { opened.Close() })
	return opened.(*appender), path
}

// The appender predicts rolls by counting bytes. This holds it to the library,
// at each side of the segment size and across reopening it.
func TestAppenderReportsExactlyTheLibrarysRolls(t *testing.T) {
	a, path := newAppender(t, 200)
	a.rolls = reopenEvery - 2
	library := a.log

	for i, size := range []int{197, 0, 198, 199, 127, 70, 128, 69, 1000, 1} {
		index := uint64(i + 1)
		rolled, err := a.Append(index, nil, make([]byte, size))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := os.Stat(path(index + 1)); rolled != (err == nil) {
			t.Fatalf("entry %d: rolled is %t, but looking for the next segment gives %v", index, rolled, err)
		}
	}
	if a.log == library {
		t.Error("the library was never reopened")
	}
}

func TestSyncIsOfTheNewestSegmentAndSegmentsKeepTheirBytes(t *testing.T) {
	a, path := newAppender(t, 200)
	a.rolls = reopenEvery - 2
	for index := uint64(1); index <= 10; index++ {
		if _, err := a.Append(index, nil, bytes.Repeat([]byte{byte(index)}, 100)); err != nil {
			t.Fatal(err)
		}
		if got, want := a.file.Name(), path(index/2*2+1); got != want {
			t.Fatalf("after entry %d, Sync would be of %s and not of %s", index, got, want)
		}
		if err := a.Sync(); err != nil {
			t.Fatal(err)
		}
	}
	for first := uint64(1); first < 10; first += 2 {
		data, _ := os.ReadFile(path(first))
		if bytes.Count(data, []byte{byte(first)}) != 100 || bytes.Count(data, []byte{byte(first + 1)}) != 100 || len(data) != 202 {
			t.Errorf("segment %d holds %v", first, data)
		}
	}
}

func TestAppendFailsIfTheLibraryDoesNotRollWhereExpected(t *testing.T) {
	a, _ := newAppender(t, 200)
	a.segmentSize = 100
	if _, err := a.Append(1, nil, make([]byte, 150)); err == nil {
		t.Error("the appender went on with a segment that the library is not writing")
	}
}

// BenchmarkAppend shows what the library allocates for its copy of the newest segment.
func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{4 << 10, 256 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			a, _ := newAppender(b, 4<<20)
			entry := make([]byte, size)
			b.ReportAllocs()
			for index := uint64(1); b.Loop(); index++ {
				if _, err := a.Append(index, nil, entry); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// Entries reach a segment through the library, directly, or past the library after a large one. The files must not show which.
func TestEveryWayOfWritingLeavesTheSameBytes(t *testing.T) {
	const segmentSize = largeBatch + 100<<10
	a, path := newAppender(t, segmentSize)
	random, header := rand.New(rand.NewPCG(1, 1)), []byte("header")
	var want []byte
	first, padded, direct := uint64(1), 0, 0
	for index := uint64(1); index <= 300; index++ {
		size := random.IntN([]int{100, 100, 5000, 20_000}[random.IntN(4)])
		if index%70 == 10 {
			size = largeBatch << (index / 70 % 2) // some leave room in their segment, and some fill it
		}
		batch := bytes.Repeat([]byte{byte(index) | 1}, size)
		rolled, err := a.Append(index, header, batch)
		if err != nil {
			t.Fatal(err)
		}
		want = append(append(binary.AppendUvarint(want, uint64(len(header)+size)), header...), batch...)
		got, _ := os.ReadFile(path(first))
		if padding, ok := bytes.CutPrefix(got, want); !ok || len(got) != max(len(want), padded) || len(bytes.Trim(padding, "\x00")) > 0 {
			t.Fatalf("after entry %d, the segment's %d bytes are not its %d of entries and then padding", index, len(got), len(want))
		}
		if a.direct.block != nil {
			direct++
		}
		if rolled {
			first, want, padded = index+1, nil, 0
		} else if len(want) > padded {
			padded = min(len(want)+40<<10, segmentSize)
			if err := Overwrite(OS{}, path(first), make([]byte, padded-len(want)), int64(len(want))); err != nil {
				t.Fatal(err)
			}
		}
		if random.IntN(8) > 0 {
			if err := a.Sync(); err != nil {
				t.Fatal(err)
			}
		}
	}
	if file := reopenDirect(a.file); file != nil && (file.Close() != nil || direct < 100) {
		t.Errorf("only %d entries were written directly", direct)
	}
}
