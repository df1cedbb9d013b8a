// Package frame encodes what block files, state files and the manifest have in
// common: a header and then frames, with nothing between them. Integers are
// little-endian, and checksums are CRC-32C.
//
// The header:
//
//	0       8         9       12       20       28    32
//	+-------+---------+-------+--------+--------+-----+
//	| magic | version | zeros | log ID | number | CRC |
//	| 8     | 1       | 3     | 8      | 8      | 4   |
//	+-------+---------+-------+--------+--------+-----+
//
// Its CRC covers all that comes before it. Every later version keeps the magic,
// the version and the CRC in these places, so a flipped bit is never taken for a
// newer format.
//
// A frame:
//
//	0      4     8
//	+------+-----+---------+
//	| size | CRC | payload |
//	| 4    | 4   | size    |
//	+------+-----+---------+
//
// Its CRC covers the file's magic, log ID and number, the frame's offset (8
// bytes), the size and the payload, so a frame is valid in one place only.
//
// Of Weir's packages, it may import internal/storage, fault and segment.
package frame

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
)

const (
	// Version is the format that this package writes, and the newest it reads.
	Version = checkpoint.FormatVersion
	// HeaderSize is the offset of a file's first frame.
	HeaderSize = checkpoint.FileHeaderSize

	versionAt = 8
	logIDAt   = 12
	numberAt  = 20
	crcAt     = 28
)

// Magic is the first bytes of a file, and says what kind of file it is.
type Magic string

// The kinds of file.
const (
	Blocks   Magic = "WEIR-BLK"
	State    Magic = "WEIR-STA"
	Manifest Magic = "WEIR-MAN"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Identity identifies a file. Only a file and its twin have the same one.
type Identity struct {
	Magic  Magic
	LogID  segment.LogID
	Number uint64
}

// AppendHeader appends the file's header to dst.
func (id Identity) AppendHeader(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, id.Magic...)
	dst = append(dst, Version, 0, 0, 0)
	dst = append(dst, id.LogID[:]...)
	dst = binary.LittleEndian.AppendUint64(dst, id.Number)
	return binary.LittleEndian.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

// DecodeHeader reads the header at the start of b, which is from the file at path.
func DecodeHeader(path string, b []byte, magic Magic) (Identity, error) {
	switch {
	case len(b) < HeaderSize:
		return Identity{}, fault.Damaged(path, "the file ends within its header")
	case crc32.Checksum(b[:crcAt], castagnoli) != binary.LittleEndian.Uint32(b[crcAt:]):
		return Identity{}, fault.Damaged(path, "the header at offset 0 fails its checksum")
	case Magic(b[:versionAt]) != magic:
		return Identity{}, fault.Damaged(path, "the header is that of another kind of file")
	case b[versionAt] > Version:
		return Identity{}, fault.NewerFormat(path, b[versionAt])
	}
	return Identity{Magic: magic, LogID: segment.LogID(b[logIDAt:]), Number: binary.LittleEndian.Uint64(b[numberAt:])}, nil
}
