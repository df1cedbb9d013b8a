package fieldjson

import (
	"bytes"
	"encoding/base64"
	"iter"
	"slices"
	"unicode/utf8"
)

// PartSize is the most bytes of a name or value that AppendParts encodes at once. It is a multiple of base64's group.
const PartSize = 24 << 10

// Spill may write out the start of its argument, and returns what is left of it.
type Spill func([]byte) []byte

// AppendParts gives the same text as Append, but calls spill after each part. So a large entry needs no large buffer.
func AppendParts(dst []byte, fields iter.Seq2[[]byte, []byte], spill Spill) []byte {
	opener, between, closer := byte('['), byte(','), byte(']')
	if fitsObject(fields) {
		opener, between, closer = '{', ':', '}'
	}
	dst = append(dst, opener)
	first := true
	for name, value := range fields {
		if !first {
			dst = append(dst, ',')
		}
		dst = append(appendItemParts(dst, name, spill), between)
		dst, first = appendItemParts(dst, value, spill), false
	}
	return append(dst, closer)
}

func fitsObject(fields iter.Seq2[[]byte, []byte]) bool {
	var names [][]byte
	for name, value := range fields {
		if !utf8.Valid(name) || !utf8.Valid(value) {
			return false
		}
		names = append(names, name)
	}
	slices.SortFunc(names, bytes.Compare)
	return len(slices.CompactFunc(names, bytes.Equal)) == len(names)
}

func appendItemParts(dst, item []byte, spill Spill) []byte {
	if !utf8.Valid(item) {
		dst = append(dst, `{"b64":"`...)
		for part := range slices.Chunk(item, PartSize) {
			dst = spill(base64.StdEncoding.AppendEncode(dst, part))
		}
		return append(dst, `"}`...)
	}
	dst = append(dst, '"')
	for len(item) > 0 {
		n := min(len(item), PartSize)
		for n < len(item) && !utf8.RuneStart(item[n]) {
			n--
		}
		quoted := AppendString(dst, item[:n])
		dst, item = spill(append(quoted[:len(dst)], quoted[len(dst)+1:len(quoted)-1]...)), item[n:]
	}
	return append(dst, '"')
}
