package frame

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	// Overhead is how many bytes a frame adds to its payload.
	Overhead = checkpoint.FrameSize
	// MaxPayload is the size of the largest payload.
	MaxPayload = math.MaxInt32 - Overhead
)

// Prefix returns what goes before payload in the frame at offset.
func (id Identity) Prefix(offset int64, payload []byte) (prefix [Overhead]byte) {
	binary.LittleEndian.PutUint32(prefix[:], uint32(len(payload)))
	binary.LittleEndian.PutUint32(prefix[4:], crc32.Update(id.seed(offset, len(payload)), castagnoli, payload))
	return prefix
}

// Payload returns the part of b that is payload, if b is exactly the intact
// frame that belongs at offset.
func (id Identity) Payload(offset int64, b []byte) (payload []byte, ok bool) {
	if len(b) < Overhead || id.Prefix(offset, b[Overhead:]) != [Overhead]byte(b) {
		return nil, false
	}
	return b[Overhead:], true
}

// seed returns the checksum of all that a frame's CRC covers before its payload.
func (id Identity) seed(offset int64, size int) uint32 {
	b := make([]byte, 0, 36)
	b = append(b, id.Magic...)
	b = append(b, id.LogID[:]...)
	b = binary.LittleEndian.AppendUint64(b, id.Number)
	b = binary.LittleEndian.AppendUint64(b, uint64(offset))
	b = binary.LittleEndian.AppendUint32(b, uint32(size))
	return crc32.Checksum(b, castagnoli)
}
