package frame

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
)

var testID = Identity{Magic: Blocks, LogID: segment.LogID{1, 2, 3, 4, 5, 6, 7, 8}, Number: 9}

func appendFrame(file, payload []byte) []byte {
	prefix := testID.Prefix(int64(len(file)), payload)
	return slices.Concat(file, prefix[:], payload)
}

// oneFile is a file system that can only be read, and has data under every name.
type oneFile struct {
	disk.FS
	data []byte
}

func (f oneFile) Open(string) (disk.Reader, error) { return memoryReader{bytes.NewReader(f.data)}, nil }

type memoryReader struct{ *bytes.Reader }

func (r memoryReader) Size() (int64, error) { return r.Reader.Size(), nil }

func (memoryReader) Close() error { return nil }

func TestFileFormatIsStable(t *testing.T) {
	const want = "574549522d424c4b" + "02000000" + "0102030405060708" + "0900000000000000" + "417791d1" +
		"03000000" + "86acb354" + "616263"
	if got := appendFrame(testID.AppendHeader(nil), []byte("abc")); hex.EncodeToString(got) != want {
		t.Fatalf("encoded as %x", got)
	}
}

// FuzzDecodeHeader gives its input a good checksum, so as to get past that.
func FuzzDecodeHeader(f *testing.F) {
	f.Add(testID.AppendHeader(nil))
	f.Add(Identity{Magic: State}.AppendHeader(nil))
	f.Add([]byte(Blocks))
	f.Fuzz(func(t *testing.T, b []byte) {
		if b = slices.Clone(b); len(b) >= HeaderSize {
			binary.LittleEndian.PutUint32(b[crcAt:], crc32.Checksum(b[:crcAt], castagnoli))
		}
		var want error
		if len(b) < HeaderSize || !bytes.HasPrefix(b, []byte(Blocks)) {
			want = fault.ErrDamaged
		} else if b[versionAt] > Version {
			want = fault.ErrNewerFormat
		}
		id, err := DecodeHeader("file", b, Blocks)
		if !errors.Is(err, want) || err == nil && !bytes.Equal(id.AppendHeader(nil)[logIDAt:crcAt], b[logIDAt:crcAt]) {
			t.Fatalf("decoded as %+v, %v; want error %v", id, err, want)
		}
	})
}

// FuzzScan checks that whatever a Scanner accepts is exactly a run of frames, and
// that Check and Payload agree with it.
func FuzzScan(f *testing.F) {
	header := testID.AppendHeader(nil)
	f.Add([]byte("block"), []byte{})
	f.Add([]byte{}, appendFrame(appendFrame(header, nil), []byte("second"))[HeaderSize+Overhead:])
	f.Add([]byte("block"), make([]byte, Overhead))
	f.Add([]byte("block"), bytes.Repeat([]byte{0xff}, 20))
	f.Fuzz(func(t *testing.T, first, rest []byte) {
		fsys := oneFile{data: append(appendFrame(header, first), rest...)}
		file := File{Identity: testID, Size: int64(len(fsys.data))}
		s, err := file.Scan(fsys)
		read := header
		for err == nil && s.More() {
			var payload []byte
			if payload, err = s.Next(); err == nil {
				offset := len(read)
				read = appendFrame(read, payload)
				if got, ok := testID.Payload(int64(offset), fsys.data[offset:len(read)]); !ok || !bytes.Equal(got, payload) {
					t.Fatalf("Payload disagrees about the frame at offset %d", offset)
				}
			}
		}
		if len(read) == HeaderSize || (err == nil) != bytes.Equal(read, fsys.data) || err != nil && !errors.Is(err, fault.ErrDamaged) {
			t.Fatalf("read %d of %d bytes: %v", len(read), file.Size, err)
		}
		if checked := file.Check(fsys); (checked == nil) != (err == nil) {
			t.Fatalf("Check returned %v, and the Scanner %v", checked, err)
		}
	})
}
