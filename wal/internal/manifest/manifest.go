// Package manifest encodes MANIFEST, which lists the files that make up a checkpoint.
//
// The file is a header, whose number is the generation, and one frame; package
// frame draws both. The payload is little-endian integers of 8 bytes:
//
//	+-------+-----------------+-----------------+-----+-----+
//	| index | last block file | last state file | B   | S   |
//	+-------+-----------------+-----------------+-----+-----+
//	+--------+------+------------+
//	| number | size | live bytes |  for each of B block files
//	+--------+------+------------+
//	+--------+------+
//	| number | size |               for each of S state files
//	+--------+------+
//
// Each list ascends by number. The top bit of a block file's size says that the file
// has been shortened, and may still be longer than that.
//
// Of Weir's packages, it may import internal/storage, fault, frame and segment.
package manifest

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/frame"
	"github.com/weirmq/weir/wal/internal/segment"
)

// maxFileSize is enough for ten million block files.
const maxFileSize = 256 << 20

const shortenedBit = 1 << 63

// Record is the contents of a manifest.
type Record struct {
	checkpoint.Manifest
	LogID segment.LogID
	// Generation counts checkpoints. The record that precedes the first has 0.
	Generation uint64
	// States are the state files, oldest first. Their Live is 0.
	States []checkpoint.File
	// LastState is the greatest number that a state file has had.
	LastState uint64
}

// Validate returns an error if r could not describe any directory.
func (r Record) Validate() error {
	return errors.Join(validate("block", r.Files, r.LastFile), validate("state", r.States, r.LastState))
}

func validate(kind string, files []checkpoint.File, last uint64) error {
	var before uint64
	for _, f := range files {
		if f.Number <= before || f.Number > last {
			return fmt.Errorf("%s file %d is out of order", kind, f.Number)
		}
		if f.Size < frame.HeaderSize {
			return fmt.Errorf("%s file %d cannot have %d bytes", kind, f.Number, f.Size)
		}
		before = f.Number
	}
	return nil
}

// Encode returns the whole file.
func (r Record) Encode() []byte {
	words := []uint64{r.Index, r.LastFile, r.LastState, uint64(len(r.Files)), uint64(len(r.States))}
	for _, f := range r.Files {
		size := uint64(f.Size)
		if f.Shortened {
			size |= shortenedBit
		}
		words = append(words, f.Number, size, uint64(f.Live))
	}
	for _, f := range r.States {
		words = append(words, f.Number, uint64(f.Size))
	}
	payload, _ := binary.Append(nil, binary.LittleEndian, words) // words have a fixed size
	id := frame.Identity{Magic: frame.Manifest, LogID: r.LogID, Number: r.Generation}
	prefix := id.Prefix(frame.HeaderSize, payload)
	return append(append(id.AppendHeader(nil), prefix[:]...), payload...)
}

// Load reads the manifest at path. A missing one is damage.
func Load(fsys disk.FS, path string) (Record, error) {
	b, err := disk.ReadFile(fsys, path, nil, maxFileSize)
	if errors.Is(err, disk.ErrTooLarge) {
		return Record{}, fault.Damaged(path, "the file is larger than any manifest can be")
	}
	if err != nil {
		return Record{}, fault.Reading(path, 0, err)
	}
	return decode(path, b)
}

func decode(path string, b []byte) (Record, error) {
	id, err := frame.DecodeHeader(path, b, frame.Manifest)
	if err != nil {
		return Record{}, err
	}
	payload, ok := id.Payload(frame.HeaderSize, b[frame.HeaderSize:])
	if !ok {
		return Record{}, fault.Damaged(path, "the frame at offset %d fails its checksum", frame.HeaderSize)
	}
	r := Record{LogID: id.LogID, Generation: id.Number}
	if !r.decodePayload(payload) || r.Validate() != nil {
		return Record{}, fault.Damaged(path, "the list of files is malformed")
	}
	return r, nil
}

func (r *Record) decodePayload(b []byte) bool {
	word := func() uint64 {
		w := binary.LittleEndian.Uint64(b)
		b = b[8:]
		return w
	}
	if len(b) < 5*8 {
		return false
	}
	r.Index, r.LastFile, r.LastState = word(), word(), word()
	blocks, states := word(), word()
	if left := uint64(len(b)); blocks > left || states > left || 8*(3*blocks+2*states) != left {
		return false
	}
	for range blocks {
		number, size, live := word(), word(), word()
		r.Files = append(r.Files, checkpoint.File{Number: number, Size: int64(size &^ shortenedBit), Live: int64(live), Shortened: size&shortenedBit != 0})
	}
	for range states {
		r.States = append(r.States, checkpoint.File{Number: word(), Size: int64(word())})
	}
	return true
}
