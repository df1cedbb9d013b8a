package block

import (
	"errors"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// A plan fixes which blocks the new file has, and their order. They are compressed as they are
// written, outside the engine's lock, so only then are their offsets and stored sizes known.

// writeBlocks implements [checkpoint.Plan.Blocks] for the plan that creates the file.
func (f *file) writeBlocks(plan *checkpoint.Plan, write func([]byte) error) error {
	var w pieceWriter
	size := int64(checkpoint.FileHeaderSize)
	for _, p := range f.pieces {
		stored, err := w.encode(p)
		if err != nil {
			return err
		}
		offset := size
		if size += checkpoint.FrameSize + int64(len(stored)); size > checkpoint.MaxFileSize {
			return errors.New("the block file would have too many bytes")
		}
		if err := write(stored); err != nil {
			return err
		}
		// An earlier attempt may have added the same record.
		if at := p.saved.location; int64(at.offset) != offset || int(at.stored) != len(stored) {
			at.offset, at.stored = uint32(offset), uint32(len(stored))
			if p.key != nil {
				w.record = p.saved.appendRecord(w.record[:0])
				plan.Sections.Add(checkpoint.Put, p.key, w.record)
			}
		}
	}
	f.length = size
	plan.Files[len(plan.Files)-1] = checkpoint.File{Number: f.Number, Size: size, Live: size - checkpoint.FileHeaderSize}
	return nil
}

// pieceWriter has the buffers for writing one file.
type pieceWriter struct {
	compressor
	joined, record []byte
}

// encode returns the bytes to store for a piece. They are valid until the next call.
func (w *pieceWriter) encode(p *piece) (_ []byte, err error) {
	first := p.parts[0]
	if b := p.whole(); b != nil {
		return w.compress(b.data[:first.size]), nil
	} else if len(p.parts) == 1 && first.compressed() {
		return first.readStored()
	}
	if w.joined, err = p.appendTo(w.joined[:0]); err != nil {
		return nil, err
	}
	return w.compress(w.joined), nil
}

// written moves the file's bodies to the cache, for consumers that are only slightly behind.
func (f *file) written() {
	for _, p := range f.pieces {
		if p.whole() != nil {
			f.store.cache.put(p.saved.location, p.whole())
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.pieces {
		p.saved.piece = nil
	}
	f.pieces = nil
}
