package segment

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/weirmq/weir/wal/internal/fault"
)

// FuzzSearch checks that no bytes before or between entries hide them, and that
// nothing else is taken for one.
func FuzzSearch(f *testing.F) {
	f.Add([]byte("batch"), []byte{})
	f.Add(make([]byte, 200), []byte{0xff, 0x80})
	f.Add(testID[:], testID[:])
	f.Add([]byte{}, appendFramed(nil, Header{LogID: testID, Index: 1}, []byte("torn"))[:HeaderSize+2])
	f.Fuzz(func(t *testing.T, batch, noise []byte) {
		const first = 1 << 40 // above the indexes in the seeds' noise
		data := appendFramed(slices.Clone(noise), Header{LogID: testID, Index: first}, batch)
		data = appendFramed(append(data, noise...), Header{LogID: testID, Index: first + 2, Synced: first}, batch)
		var indexes []uint64
		found, err := Segment{LogID: testID, First: first, Data: data}.Search(math.MaxUint64, func(index uint64, got []byte) error {
			if indexes = append(indexes, index); !bytes.Equal(got, batch) {
				t.Fatalf("entry %d is %x", index, got)
			}
			return nil
		})
		if errors.Is(err, fault.ErrNewerFormat) {
			return
		}
		want := SearchResult{HighestIndex: first + 2, Synced: first, End: len(data)}
		if err != nil || found != want || !slices.Equal(indexes, []uint64{first, first + 2}) {
			t.Fatalf("found entries %v and %+v: %v", indexes, found, err)
		}
	})
}
