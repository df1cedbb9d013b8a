package state

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
)

// Offsets in the file.
const cleanAt, logIDAt, crcAt = 9, 10, 42

func TestRecordFormatIsStable(t *testing.T) {
	const want = "574549522d4c4f47" + "02" + "01" + "0102030405060708" +
		"0500000000000000" + "0900000000000000" + "0a00000000000000" + "b3ecec87"
	record := Record{LogID: segment.LogID{1, 2, 3, 4, 5, 6, 7, 8}, Oldest: 5, Newest: 9, Synced: 10, Clean: true}
	encoded := record.Encode()
	if hex.EncodeToString(encoded) != want {
		t.Errorf("encoded as %x", encoded)
	}
	if got, err := decode("record", encoded); got != record || err != nil {
		t.Errorf("decoded as %+v, %v", got, err)
	}
	if len(encoded) > disk.SectorSize {
		t.Error("the record is too long to be updated in place")
	}
}

// FuzzDecode gives its input a good checksum, so as to get past that.
func FuzzDecode(f *testing.F) {
	whole := Record{Oldest: 5, Newest: 9, Synced: 10, Clean: true}.Encode()
	f.Add(whole[:crcAt])
	f.Add(whole)
	f.Add([]byte(magic))
	f.Add([]byte(magic + "\x03"))
	f.Fuzz(func(t *testing.T, body []byte) {
		b := binary.LittleEndian.AppendUint32(body[:len(body):len(body)], crc32.Checksum(body, castagnoli))
		r, err := decode("record", b)
		if err != nil {
			if !errors.Is(err, fault.ErrDamaged) && !errors.Is(err, fault.ErrNewerFormat) {
				t.Fatalf("unclassified error: %v", err)
			}
		} else if string(r.Encode()[logIDAt:crcAt]) != string(body[logIDAt:]) || r.Clean != (body[cleanAt] != 0) {
			t.Fatalf("%x decoded as %+v", b, r)
		}
		b[len(b)-1] ^= 1
		if _, err := decode("record", b); !errors.Is(err, fault.ErrDamaged) {
			t.Fatalf("with a bad checksum: %v", err)
		}
	})
}
