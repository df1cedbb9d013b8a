// Package segment encodes log entries and checks the files that hold them.
//
// A segment is a run of entries with nothing between them. The log library
// writes each one's length; the rest is encoded here. Integers are
// little-endian, and both checksums are CRC-32C.
//
//	         0        8         9       17       25     33          37           41
//	+--------+--------+---------+-------+--------+------+-----------+------------+-------+
//	| length | log ID | version | index | synced | term | batch CRC | header CRC | batch |
//	| uvarint| 8      | 1       | 8     | 8      | 8    | 4         | 4          | ...   |
//	+--------+--------+---------+-------+--------+------+-----------+------------+-------+
//
//	length      of all that follows it
//	log ID      random, the same in every entry of one log, never shown to clients
//	synced      the last index that was durable when this entry was written
//	term        the Raft term; 0 on one node. Its top bit says that the entry has a change
//	            of a cluster's members in the place of a batch, and counts as an empty one
//	header CRC  of bytes 0 to 37
//
// The log ID lets a header be found when the lengths before it are unreadable,
// and keeps a client's payload from passing as one. The header's own checksum
// lets it be trusted when its batch is torn. Every later version keeps the log
// ID, the version and the header CRC in these places.
//
// Of Weir's packages, it may import internal/storage and fault.
package segment

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	// Version is the format that this package writes, and the newest it reads.
	Version = checkpoint.FormatVersion
	// HeaderSize is the number of bytes between an entry's length and its batch.
	HeaderSize = 41
	// MaxBatch is the largest batch that an entry may hold.
	MaxBatch = 1 << 30
	// TargetSize is the length at which a segment is sealed.
	TargetSize = 4 << 20
	// MaxSize bounds a segment: one that was nearly full, then the largest entry.
	MaxSize = TargetSize + binary.MaxVarintLen32 + HeaderSize + MaxBatch

	versionAt   = 8
	indexAt     = 9
	syncedAt    = 17
	termAt      = 25
	batchCRCAt  = 33
	headerCRCAt = 37

	membershipBit = 1 << 63
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// LogID tells one log's entries from any other bytes.
type LogID [8]byte

// Header holds the fields that come before an entry's batch.
type Header struct {
	LogID  LogID
	Index  uint64
	Synced uint64
	Term   uint64
	// Membership says that the entry holds a change of a cluster's members and not a batch.
	Membership bool
}

// batchOf returns the batch of an entry that has this header.
func (h Header) batchOf(entry []byte) []byte {
	if h.Membership {
		return entry[HeaderSize:HeaderSize]
	}
	return entry[HeaderSize:]
}

// AppendHeader appends the header of an entry that holds batch to dst.
func AppendHeader(dst []byte, h Header, batch []byte) []byte {
	start := len(dst)
	dst = append(dst, h.LogID[:]...)
	dst = append(dst, Version)
	dst = binary.LittleEndian.AppendUint64(dst, h.Index)
	dst = binary.LittleEndian.AppendUint64(dst, h.Synced)
	if h.Membership {
		h.Term |= membershipBit
	}
	dst = binary.LittleEndian.AppendUint64(dst, h.Term)
	dst = binary.LittleEndian.AppendUint32(dst, checksum(batch))
	return binary.LittleEndian.AppendUint32(dst, checksum(dst[start:]))
}

// decodeHeader reads the header at the start of b, if there is an intact one.
func decodeHeader(b []byte) (h Header, version byte, ok bool) {
	if len(b) < HeaderSize || checksum(b[:headerCRCAt]) != binary.LittleEndian.Uint32(b[headerCRCAt:]) {
		return Header{}, 0, false
	}
	term := binary.LittleEndian.Uint64(b[termAt:])
	return Header{
		LogID:  LogID(b),
		Index:  binary.LittleEndian.Uint64(b[indexAt:]),
		Synced: binary.LittleEndian.Uint64(b[syncedAt:]),
		Term:   term &^ membershipBit, Membership: term&membershipBit != 0,
	}, b[versionAt], true
}

// batchIntact reports whether an entry with an intact header has the batch that
// the header describes.
func batchIntact(entry []byte) bool {
	return checksum(entry[HeaderSize:]) == binary.LittleEndian.Uint32(entry[batchCRCAt:])
}

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }
