// Package section encodes the contents of state files, and merges them.
//
// Each frame of a state file holds one or more whole records. Keys ascend through
// the file, and none is repeated.
//
//	+------+----------+------------+-----+-------+
//	| kind | key size | value size | key | value |
//	| 1    | uvarint  | uvarint    | ... | ...   |
//	+------+----------+------------+-----+-------+
//
// The kind is 1 to put the value, 2 to delete the key, and 3 to delete every key
// that starts with it.
//
// Of Weir's packages, it may import internal/storage, fault and frame.
package section

import (
	"encoding/binary"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

func appendRecord(dst []byte, s checkpoint.Section) []byte {
	dst = append(dst, byte(s.Kind))
	dst = binary.AppendUvarint(dst, uint64(len(s.Key)))
	dst = binary.AppendUvarint(dst, uint64(len(s.Value)))
	return append(append(dst, s.Key...), s.Value...)
}

// decodeRecord points s into the record at the start of b, and returns what follows.
func decodeRecord(b []byte, s *checkpoint.Section) (rest []byte, ok bool) {
	if len(b) == 0 || b[0] < byte(checkpoint.Put) || b[0] > byte(checkpoint.DeleteTree) {
		return nil, false
	}
	keySize, n := binary.Uvarint(b[1:])
	if n <= 0 {
		return nil, false
	}
	valueSize, m := binary.Uvarint(b[1+n:])
	if m <= 0 {
		return nil, false
	}
	rest = b[1+n+m:]
	if keySize > uint64(len(rest)) || valueSize > uint64(len(rest))-keySize {
		return nil, false
	}
	end := keySize + valueSize
	s.Kind, s.Key, s.Value = checkpoint.Kind(b[0]), rest[:keySize:keySize], rest[keySize:end:end]
	return rest[end:], true
}

// EncodedSize returns about how many bytes changes take in a state file. It is 0 only
// if there are none.
func EncodedSize(changes *checkpoint.Sections) (size int64) {
	for s := range changes.Sorted() {
		size += int64(3 + len(s.Key) + len(s.Value))
	}
	return size
}
