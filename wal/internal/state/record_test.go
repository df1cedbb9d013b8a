package state

import (
	"encoding/hex"
	"testing"

	"github.com/weirmq/weir/internal/disk"
	"github.com/weirmq/weir/wal/internal/segment"
)

func TestRecordFormatIsStable(t *testing.T) {
	const want = "574549522d4c4f47" + "01" + "01" + "0102030405060708" +
		"0500000000000000" + "0900000000000000" + "0a00000000000000" + "c070f104"
	record := Record{LogID: segment.LogID{1, 2, 3, 4, 5, 6, 7, 8}, Oldest: 5, Newest: 9, Synced: 10, Clean: true}
	encoded := record.encode()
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
