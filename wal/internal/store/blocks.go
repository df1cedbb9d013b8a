package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/frame"
)

// maxReads bounds the blocks that are read at once, and so the file descriptors that
// readers hold however many clients there are.
const maxReads = 16

// ReadBlock implements [checkpoint.Reader].
func (s *Store) ReadBlock(e checkpoint.Extent) ([]byte, error) {
	s.reads <- struct{}{}
	defer func() { <-s.reads }()
	return s.readBlock(e, s.open.keep)
}

// ReadBlock implements [checkpoint.Reader].
func (l layout) ReadBlock(e checkpoint.Extent) ([]byte, error) {
	return l.readBlock(e, func(uint64, disk.Reader) bool { return false })
}

// readBlock closes the file afterwards, unless keep takes it. It does not read the file's header,
// because the frame's checksum covers the file's identity. Clients see its errors, so they name
// the file relative to the data directory.
func (l layout) readBlock(e checkpoint.Extent, keep func(number uint64, f disk.Reader) bool) ([]byte, error) {
	if e.Offset < frame.HeaderSize || e.Size < 0 || e.Size > frame.MaxPayload {
		return nil, fmt.Errorf("no block of %d bytes can lie at offset %d", e.Size, e.Offset)
	}
	name := func() string { return blocksFolder + "/" + fileName(e.File) }
	f, err := l.FS.Open(l.blockPath(e.File))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Damaged(name(), "the file is missing, and with it the block at offset %d", e.Offset)
	}
	if err != nil {
		return nil, fault.Reading(name(), e.Offset, err)
	}
	defer func() {
		if !keep(e.File, f) {
			_ = f.Close() // it was only read
		}
	}()
	b := frameBuffer(e)
	if n, err := f.ReadAt(b, e.Offset); n < len(b) {
		return nil, fault.Reading(name(), e.Offset, err)
	}
	block, ok := frame.Identity{Magic: frame.Blocks, LogID: l.id, Number: e.File}.Payload(e.Offset, b)
	if !ok {
		return nil, fault.Damaged(name(), "the block at offset %d fails its checksum", e.Offset)
	}
	return block, nil
}

// frameBuffer returns memory for the frame around a block.
func frameBuffer(e checkpoint.Extent) []byte {
	size := frame.Overhead + e.Size
	if e.Scratch != nil && size <= len(*e.Scratch) {
		return (*e.Scratch)[:size]
	}
	return make([]byte, size)
}

// writeBlocks makes the plan's new block file durable.
func (l layout) writeBlocks(plan *checkpoint.Plan) (err error) {
	file := l.blockFile(plan.Files[len(plan.Files)-1])
	w, err := frame.CreateDirect(l.FS, file.Identity, file.Size, file.Path)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, w.Close()) }()
	if err := plan.Blocks(w.Append); err != nil {
		return err
	}
	if size := plan.Files[len(plan.Files)-1].Size; w.Size() != size {
		return fmt.Errorf("%s came to %d bytes where %d were planned", file.Path, w.Size(), size)
	}
	if err := w.Finish(); err != nil {
		return err
	}
	return l.FS.SyncDir(l.folder(blocksFolder))
}

// Shorten truncates a block file to the length that the checkpoint lists. It does nothing
// if the file is not listed. It passes the truncation to whenUnused, which may delay it.
// It syncs nothing, because a start truncates the file again.
func (s *Store) Shorten(number uint64, whenUnused func(path string, change func() error) error) error {
	f, ok := find(s.record.Files, number)
	if err := s.writable(); err != nil || !ok {
		return err
	}
	return whenUnused(s.blockPath(number), func() error { return disk.Truncate(s.FS, s.blockPath(number), f.Size, false) })
}
