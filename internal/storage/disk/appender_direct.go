package disk

import "encoding/binary"

// largestDirect is the largest entry, in bytes, that is worth a direct write.
const largestDirect = 12 << 10

// directTail writes small entries into a segment's padding, past the page cache. The sync that follows then has
// nothing to write back, and only flushes the disk's own cache, which is faster.
//
// It puts each entry exactly where the log library will. The library writes the same bytes again later, together
// with the next entry that is not written directly. So recovery sees no difference, and a crash in between loses nothing.
type directTail struct {
	file  File // nil until it is needed
	tried bool // to open file
	// block has the segment's bytes from the last aligned offset to the end of its entries. It is nil when unknown.
	block  []byte
	memory []byte
	padded int // the length of the segment with its padding, as of the latest sync
	// synced says that nothing has been appended since then. A direct write pays only if a sync follows each append.
	synced bool
}

// writeDirect writes an entry after the segment's last one, or reports false if it has to go through the page cache.
func (a *appender) writeDirect(header, batch []byte) (bool, error) {
	size := len(header) + len(batch)
	d, end := &a.direct, a.size+Framed(size)
	fits := d.synced && size <= largestDirect && AlignUp(end) <= d.padded && end < a.segmentSize
	if d.synced = false; fits && !d.tried {
		d.tried, d.file = true, reopenDirect(a.file)
	}
	if !fits || d.file == nil {
		d.block = nil
		return false, nil
	}
	start := a.size - a.size%Alignment
	if d.block == nil {
		if d.memory == nil {
			d.memory = AlignedBuffer(Alignment + Framed(largestDirect))
		}
		d.block = d.memory[:a.size-start]
		if _, err := a.file.ReadAt(d.block, int64(start)); err != nil {
			return false, err
		}
	}
	data := append(append(binary.AppendUvarint(d.block, uint64(size)), header...), batch...)
	whole := data[:AlignUp(len(data))]
	clear(whole[len(data):])
	if _, err := d.file.WriteAt(whole, int64(start)); err != nil {
		return false, err
	}
	d.block = append(d.memory[:0], data[len(data)-len(data)%Alignment:]...)
	return true, nil
}

// noteSync learns how much padding the segment has. That changes only along with a write by the library.
func (a *appender) noteSync() {
	d := &a.direct
	if d.synced = true; d.block == nil {
		d.padded = 0
		if info, err := a.file.Stat(); err == nil {
			d.padded = int(info.Size())
		}
	}
}

// close makes d ready for the next segment.
func (d *directTail) close() (err error) {
	if d.file != nil {
		err = d.file.Close()
	}
	*d = directTail{memory: d.memory}
	return err
}
