package segment

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"testing"

	"github.com/weirmq/weir/wal/internal/fault"
)

var testID = LogID{1, 2, 3, 4, 5, 6, 7, 8}

func appendEntry(dst []byte, h Header, batch []byte) []byte {
	return append(AppendHeader(dst, h, batch), batch...)
}

func appendFramed(dst []byte, h Header, batch []byte) []byte {
	return appendEntry(binary.AppendUvarint(dst, uint64(HeaderSize+len(batch))), h, batch)
}

func TestEntryFormatIsStable(t *testing.T) {
	const want = "0102030405060708" + "02" + "0a00000000000000" + "0900000000000000" + "0200000000000000" +
		"839206e3" + "8ebdba43" + "313233343536373839"
	got := appendEntry(nil, Header{LogID: testID, Index: 10, Synced: 9, Term: 2}, []byte("123456789"))
	if hex.EncodeToString(got) != want {
		t.Fatalf("encoded as %x", got)
	}
}

// FuzzScan checks that whatever Scan accepts is exactly a run of entries.
func FuzzScan(f *testing.F) {
	whole := appendFramed(nil, Header{LogID: testID, Index: 1}, []byte("one"))
	whole = appendFramed(whole, Header{LogID: testID, Index: 2, Synced: 1}, nil)
	f.Add(whole)
	f.Add(whole[:len(whole)-1])
	f.Add(whole[1:])
	f.Add(append(whole, whole...))
	f.Add(make([]byte, 100))
	f.Add(binary.AppendUvarint(nil, 1<<64-1))
	f.Fuzz(func(t *testing.T, data []byte) {
		s := Segment{LogID: testID, First: 1, Data: data}
		next := s.First
		run, err := s.Scan(func(e Entry) error {
			_, prefix := binary.Uvarint(data[e.Offset:])
			if e.Index != next || !bytes.HasPrefix(data[e.Offset+prefix:], appendEntry(nil, e.Header, e.Batch)) {
				t.Fatalf("took %+v for entry %d", e, next)
			}
			next++
			return nil
		})
		if err != nil && !errors.Is(err, fault.ErrDamaged) && !errors.Is(err, fault.ErrNewerFormat) {
			t.Fatalf("unclassified error: %v", err)
		}
		if _, found := s.FindProofOfSync(run); found && !bytes.Contains(data[run.Size:], testID[:]) {
			t.Fatal("found proof of a sync without the log's ID")
		}
		s.Data = data[:run.Size]
		if err := s.ScanWhole(next, nil); err != nil {
			t.Fatalf("cutting at %d does not leave a whole segment: %v", run.Size, err)
		}
	})
}

// FuzzOverwrite checks that no change to an entry is served, and that none hides
// the entry after it.
func FuzzOverwrite(f *testing.F) {
	f.Add([]byte("batch"), uint(0), []byte{0xff, 0xff})
	f.Add([]byte("batch"), uint(HeaderSize+2), []byte{0})
	f.Add(testID[:], uint(3), testID[:])
	f.Fuzz(func(t *testing.T, batch []byte, at uint, noise []byte) {
		first := appendFramed(nil, Header{LogID: testID, Index: 1}, batch)
		data := bytes.Clone(first)
		copy(data[at%uint(len(data)):], noise)
		if bytes.Equal(data, first) {
			return
		}
		s := Segment{LogID: testID, First: 1, Data: appendFramed(data, Header{LogID: testID, Index: 2, Synced: 1}, nil)}
		run, _ := s.Scan(nil)
		if _, found := s.FindProofOfSync(run); run.Size != 0 || !found {
			t.Fatalf("accepted %d bytes; proof of a sync found: %t", run.Size, found)
		}
	})
}
