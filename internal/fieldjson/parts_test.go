package fieldjson

import (
	"bytes"
	"strings"
	"testing"
)

func TestAppendPartsGivesTheSameText(t *testing.T) {
	text, binary := strings.Repeat("a€\"\x00😀", PartSize/3), strings.Repeat("\xffab\n", PartSize+1)
	for i, flat := range [][][]byte{nil, items("", ""), items("a", text, text, "b"), items("a", text, "a", "1"), items("a", "1", "b", binary)} {
		var got []byte
		rest := AppendParts(nil, pairs(flat), func(part []byte) []byte {
			if got = append(got, part...); len(part) > 3*PartSize {
				t.Errorf("case %d has a part of %d bytes", i, len(part))
			}
			return part[:0]
		})
		if !bytes.Equal(append(got, rest...), Append(nil, pairs(flat))) {
			t.Errorf("case %d differs", i)
		}
	}
}
