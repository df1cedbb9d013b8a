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
	"hash/crc32"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
)

const (
	magic   = "WEIR-LOG"
	version = checkpoint.FormatVersion

	versionAt = 8
	cleanAt   = 9
	logIDAt   = 10
	oldestAt  = 18
	newestAt  = 26
	syncedAt  = 34
	crcAt     = 42
	size      = crcAt + crc32.Size
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Record is the minimum that a log must contain. Every segment and entry that it names
// must be durable before the record is written.
type Record struct {
	LogID segment.LogID
	// Oldest is the first index of the oldest segment that is still wanted.
	Oldest uint64
	// Newest is the first index of the newest segment known to exist.
	Newest uint64
	// Synced is an index up to which every entry was durable.
	Synced uint64
	// Clean says that the log was closed, and so ends exactly at Synced.
	Clean bool
}

// Encode returns the whole file.
func (r Record) Encode() []byte {
	b := make([]byte, 0, size)
	b = append(b, magic...)
	b = append(b, version, 0)
	if r.Clean {
		b[cleanAt] = 1
	}
	b = append(b, r.LogID[:]...)
	b = binary.LittleEndian.AppendUint64(b, r.Oldest)
	b = binary.LittleEndian.AppendUint64(b, r.Newest)
	b = binary.LittleEndian.AppendUint64(b, r.Synced)
	return binary.LittleEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// decode reads b, the contents of the file at path.
func decode(path string, b []byte) (Record, error) {
	end := len(b) - crc32.Size
	if end <= versionAt || !bytes.HasPrefix(b, []byte(magic)) ||
		crc32.Checksum(b[:end], castagnoli) != binary.LittleEndian.Uint32(b[end:]) {
		return Record{}, fault.Damaged(path, "the log's state record fails its checksum")
	}
	if b[versionAt] > version {
		return Record{}, fault.NewerFormat(path, int(b[versionAt]), version)
	}
	if len(b) != size {
		return Record{}, fault.Damaged(path, "the log's state record has %d bytes instead of %d", len(b), size)
	}
	return Record{
		LogID:  segment.LogID(b[logIDAt:]),
		Oldest: binary.LittleEndian.Uint64(b[oldestAt:]),
		Newest: binary.LittleEndian.Uint64(b[newestAt:]),
		Synced: binary.LittleEndian.Uint64(b[syncedAt:]),
		Clean:  b[cleanAt] != 0,
	}, nil
}
