package section

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

func TestRecordFormatIsStable(t *testing.T) {
	got := appendRecord(nil, checkpoint.Section{Kind: checkpoint.Put, Key: []byte("key"), Value: []byte("value")})
	if string(got) != "\x01\x03\x05keyvalue" {
		t.Fatalf("encoded as %q", got)
	}
}

func FuzzDecodeRecord(f *testing.F) {
	f.Add([]byte("\x01\x03\x05keyvalue\x02\x01\x00k"))
	f.Add([]byte("\x03\x00\x00"))
	f.Add([]byte("\x04\x00\x00"))
	f.Add(binary.AppendUvarint([]byte{1, 1}, 1<<64-1))
	f.Fuzz(func(t *testing.T, b []byte) {
		var s, again checkpoint.Section
		rest, ok := decodeRecord(b, &s)
		if !ok {
			return
		}
		// A size may be spelled with more bytes than it needs.
		encoded := appendRecord(nil, s)
		if len(encoded)+len(rest) > len(b) || b[0] != byte(s.Kind) || !bytes.HasSuffix(b, bytes.Join([][]byte{s.Key, s.Value, rest}, nil)) {
			t.Fatalf("decoded as %+v, leaving %x", s, rest)
		}
		if rest, ok := decodeRecord(encoded, &again); !ok || len(rest) > 0 || !bytes.Equal(appendRecord(nil, again), encoded) {
			t.Fatalf("%+v came back as %+v", s, again)
		}
	})
}
