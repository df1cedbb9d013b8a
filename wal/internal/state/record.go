// Package state reads and writes LOGSTATE, the state record, which says what a log must
// contain. Without it, a start could not tell that the oldest or newest segment is gone.
//
// The record is a file of its own. Integers are little-endian.
//
//	0         8         9       10       18       26       34       42    46
//	+---------+---------+-------+--------+--------+--------+--------+-----+
//	| magic   | version | clean | log ID | oldest | newest | synced | CRC |
//	| 8       | 1       | 1     | 8      | 8      | 8      | 8      | 4   |
//	+---------+---------+-------+--------+--------+--------+--------+-----+
//
// The magic is "WEIR-LOG". The CRC is the CRC-32C of all that comes before it.
// Every later version starts with the magic and the version and ends with the
// CRC, so a flipped bit is never taken for a newer format.
//
// Of Weir's packages, it may import internal/storage, fault and segment.
package state

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
)

const (
	magic = "WEIR-LOG"
	// maxFileSize leaves room for a later version's record to be recognized.
	maxFileSize = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Record is the minimum that a log must contain. Every segment and entry that it names
// must be durable before the record is written. The fields are stored in this order.
type Record struct {
	// Clean says that the log was closed, and so ends exactly at Synced.
	Clean bool
	LogID segment.LogID
	// Oldest is the first index of the oldest segment that is still wanted.
	Oldest uint64
	// Newest is the first index of the newest segment known to exist.
	Newest uint64
	// Synced is an index up to which every entry was durable.
	Synced uint64
}

// Encode returns the whole file.
func (r Record) Encode() []byte {
	b, _ := binary.Append(append([]byte(magic), checkpoint.FormatVersion), binary.LittleEndian, r) // r has a fixed size
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// Load reads the record at path. The error matches fs.ErrNotExist if there is none.
func Load(fsys disk.FS, path string) (Record, error) {
	b, err := disk.ReadFile(fsys, path, nil, maxFileSize)
	if errors.Is(err, disk.ErrTooLarge) {
		return Record{}, fault.Damaged(path, "the file is larger than any state record can be")
	}
	if err != nil {
		return Record{}, err
	}
	return decode(path, b)
}

// decode reads b, the contents of the file at path.
func decode(path string, b []byte) (r Record, err error) {
	const versionAt = len(magic)
	end := len(b) - crc32.Size
	if end <= versionAt || !bytes.HasPrefix(b, []byte(magic)) ||
		crc32.Checksum(b[:end], castagnoli) != binary.LittleEndian.Uint32(b[end:]) {
		return r, fault.Damaged(path, "the log's state record fails its checksum")
	}
	if b[versionAt] > checkpoint.FormatVersion {
		return r, fault.NewerFormat(path, b[versionAt])
	}
	if size := len(r.Encode()); len(b) != size {
		return r, fault.Damaged(path, "the log's state record has %d bytes instead of %d", len(b), size)
	}
	_, err = binary.Decode(b[versionAt+1:], binary.LittleEndian, &r)
	return r, err
}

// Update durably replaces the record. The record lies within one sector, so writing it
// in place is atomic, takes one sync and needs no new space.
func Update(fsys disk.FS, path string, r Record) error {
	return disk.Overwrite(fsys, path, r.Encode(), 0)
}
