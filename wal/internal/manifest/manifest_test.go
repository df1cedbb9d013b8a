package manifest

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/frame"
)

const payloadAt = frame.HeaderSize + frame.Overhead

var testRecord = Record{
	Manifest:  checkpoint.Manifest{Index: 10, LastFile: 4, Files: []checkpoint.File{{Number: 3, Size: 64, Live: 16}}},
	States:    []checkpoint.File{{Number: 5, Size: 48}, {Number: 6, Size: 32}},
	LastState: 7,
}

func TestManifestFormatIsStable(t *testing.T) {
	const want = "0a00000000000000" + "0400000000000000" + "0700000000000000" + "0100000000000000" + "0200000000000000" +
		"0300000000000000" + "4000000000000000" + "1000000000000000" +
		"0500000000000000" + "3000000000000000" + "0600000000000000" + "2000000000000000"
	if got := testRecord.Encode(); !bytes.HasPrefix(got, []byte("WEIR-MAN\x02")) || hex.EncodeToString(got[payloadAt:]) != want {
		t.Fatalf("encoded as %x", got)
	}
}

// FuzzDecode tries its input as a whole file, and as the payload of an intact frame.
func FuzzDecode(f *testing.F) {
	f.Add(testRecord.Encode())
	f.Add(testRecord.Encode()[payloadAt:])
	f.Add(Record{}.Encode()[payloadAt:])
	f.Add(bytes.Repeat([]byte{0xff}, 64))
	f.Fuzz(func(t *testing.T, data []byte) {
		id := frame.Identity{Magic: frame.Manifest, Number: 2}
		prefix := id.Prefix(frame.HeaderSize, data)
		for _, b := range [][]byte{data, slices.Concat(id.AppendHeader(nil), prefix[:], data)} {
			r, err := decode("manifest", b)
			if err != nil && !errors.Is(err, fault.ErrDamaged) && !errors.Is(err, fault.ErrNewerFormat) {
				t.Fatalf("unclassified error: %v", err)
			}
			if err == nil && (r.Validate() != nil || !bytes.Equal(r.Encode()[frame.HeaderSize:], b[frame.HeaderSize:])) {
				t.Fatalf("%x decoded as %+v", b, r)
			}
		}
	})
}
