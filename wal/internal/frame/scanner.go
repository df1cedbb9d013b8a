package frame

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
)

// readSize is the most that a Scanner reads at once.
const readSize = 128 << 10

// Scanner reads a file's frames in order.
type Scanner struct {
	io.Closer
	file    File
	in      *bufio.Reader
	offset  int64 // of the next frame
	payload bytes.Buffer
}

// Scan checks the file's header and length, and returns a Scanner at its first frame.
func (f File) Scan(fsys disk.FS) (*Scanner, error) { return f.scan(fsys, io.Discard) }

// scan is Scan, with all that is read after the header written to copyTo.
func (f File) scan(fsys disk.FS, copyTo io.Writer) (*Scanner, error) {
	r, err := f.open(fsys)
	if err != nil {
		return nil, err
	}
	in := bufio.NewReaderSize(io.TeeReader(io.NewSectionReader(r, HeaderSize, f.Size-HeaderSize), copyTo), int(min(f.Size, readSize)))
	return &Scanner{Closer: r, file: f, in: in, offset: HeaderSize}, nil
}

// More reports whether any of the file is unread.
func (s *Scanner) More() bool { return s.offset < s.file.Size }

// Next checks the next frame and returns its payload, which is valid until the
// next call.
func (s *Scanner) Next() ([]byte, error) {
	s.payload.Reset()
	if err := s.read(&s.payload); err != nil {
		return nil, err
	}
	return s.payload.Bytes(), nil
}

// read checks the next frame while it copies the payload to out, which cannot fail.
func (s *Scanner) read(out io.Writer) error {
	var prefix [Overhead]byte
	if _, err := io.ReadFull(s.in, prefix[:]); err != nil {
		return fault.Reading(s.file.Path, s.offset, err)
	}
	size := int64(binary.LittleEndian.Uint32(prefix[:]))
	if size > min(s.file.Size-s.offset-Overhead, MaxPayload) {
		return fault.Damaged(s.file.Path, "the frame at offset %d has an impossible size", s.offset)
	}
	crc := s.file.seed(s.offset, int(size))
	for left := int(size); left > 0; {
		b, err := s.in.Peek(min(left, s.in.Size()))
		if err != nil {
			return fault.Reading(s.file.Path, s.offset, err)
		}
		crc, left = crc32.Update(crc, castagnoli, b), left-len(b)
		_, _ = out.Write(b)
		_, _ = s.in.Discard(len(b))
	}
	if crc != binary.LittleEndian.Uint32(prefix[4:]) {
		return fault.Damaged(s.file.Path, "the frame at offset %d fails its checksum", s.offset)
	}
	s.offset += Overhead + size
	return nil
}
