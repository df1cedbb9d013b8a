package segment

import (
	"bytes"
	"encoding/binary"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
)

// SearchResult summarizes the intact headers and entries that Search found.
type SearchResult struct {
	// HighestIndex is the highest index in any intact header. Synced is the highest
	// synced index in any.
	HighestIndex, Synced uint64
	// End is the offset after the last entry that was visited.
	End int
}

// Search calls visit for each intact entry from s.First up to but not including
// limit, in ascending order. It finds them by their log ID, and so gets past any
// damage. Its errors are those of visit, and that of a newer format.
func (s Segment) Search(limit uint64, visit func(index uint64, batch []byte) error) (found SearchResult, err error) {
	next := s.First
	for at := 0; ; {
		skip := bytes.Index(s.Data[at:], s.LogID[:])
		if skip < 0 {
			return found, nil
		}
		start := at + skip
		at = start + 1
		h, version, ok := decodeHeader(s.Data[start:])
		if !ok {
			continue
		}
		if version > Version {
			return found, fault.NewerFormat(s.Path, version)
		}
		found.HighestIndex, found.Synced = max(found.HighestIndex, h.Index), max(found.Synced, h.Synced)
		if entry, ok := s.entryAt(start); ok && next <= h.Index && h.Index < limit {
			if err := visit(h.Index, h.batchOf(entry)); err != nil {
				return found, err
			}
			next, at = h.Index+1, start+len(entry)
			found.End = at
		}
	}
}

// entryAt returns the entry whose intact header is at start, if its batch is
// intact too. A length cannot be read backwards, so it tries each width.
func (s Segment) entryAt(start int) ([]byte, bool) {
	for width := 1; width <= min(start, binary.MaxVarintLen32); width++ {
		length, n := binary.Uvarint(s.Data[start-width : start])
		if n != width || length < HeaderSize || length > uint64(len(s.Data)-start) {
			continue
		}
		if end := start + int(length); batchIntact(s.Data[start:end]) {
			return s.Data[start:end:end], true
		}
	}
	return nil, false
}

// ReadLogID returns the log ID in a segment's first header, if that is intact.
func ReadLogID(fsys disk.FS, path string) (LogID, bool) {
	f, err := fsys.Open(path)
	if err != nil {
		return LogID{}, false
	}
	defer f.Close()
	b := make([]byte, binary.MaxVarintLen32+HeaderSize)
	// The file may be shorter than b, and a header that was not read is not intact.
	n, _ := f.ReadAt(b, 0)
	_, width := binary.Uvarint(b[:n])
	h, _, ok := decodeHeader(b[max(width, 0):n])
	return h.LogID, ok
}
