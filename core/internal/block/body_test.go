package block

import (
	"bytes"
	"testing"

	"github.com/weirmq/weir/core/internal/sorted"
)

func TestIdleStreamIsSmall(t *testing.T) {
	l := new(Store).NewList()
	l.Append(sorted.Key{Ms: 1_700_000_000_000}, make([]byte, 100), nil)
	if size := len(l.blocks[0].body.data); size > 128 {
		t.Errorf("one entry of 100 bytes takes a block of %d", size)
	}
}

func TestSelectionOutlivesChanges(t *testing.T) {
	l := new(Store).NewList()
	for i := range uint64(1000) {
		l.Append(sorted.Key{Ms: i + 1}, []byte{byte(i)}, nil)
	}
	l.Remove(10, 11, 0)
	selection := l.Select(0, End, 5000, 1<<30, false)
	l.Remove(20, 30, 0)
	l.Append(sorted.Key{Ms: 5000}, []byte{0}, nil)
	l.Remove(0, End, l.Bytes())

	var seen uint64
	err := selection.Each(func(e Entry) bool {
		if seen++; e.Ordinal == 10 || e.ID.Ms != e.Ordinal || !bytes.Equal(e.Fields, []byte{byte(e.Ordinal - 1)}) {
			t.Errorf("got %+v", e)
		}
		return true
	})
	if err != nil || seen != 999 || l.Len() != 0 || l.Bytes() != 0 {
		t.Errorf("saw %d entries and %v; the list has %d in %d bytes", seen, err, l.Len(), l.Bytes())
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte{5, 0, 1, 'a', 2, 1, 0})
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := parse(data)
		for i := 0; err == nil && i < len(body.offsets); i++ {
			if _, fields := body.entry(i); len(fields) >= len(data) {
				t.Fatalf("entry %d has %d bytes of %d", i, len(fields), len(data))
			}
		}
	})
}
