package segment

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"

	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
)

// MaxPadding is the most zeros that an open log keeps ahead of its entries.
const MaxPadding = 64 << 10

// Segment is the unchecked contents of one segment file.
type Segment struct {
	Path  string
	LogID LogID  // of the log that it should belong to
	First uint64 // the index that it should start with
	Data  []byte
}

// Entry is an intact entry. Its slices point into its segment's Data.
type Entry struct {
	Header
	Offset int
	// Data is all that follows the header. Batch is the same, or empty for a change of members.
	Data, Batch []byte
}

// Extent is the run of intact entries at the start of a segment.
type Extent struct {
	Size   int    // in bytes
	Next   uint64 // the index after the run's last
	Synced uint64 // the highest index that the run says was durable
}

// Read loads the segment of dir that starts at first, into buf if it fits.
func Read(fsys disk.FS, dir string, id LogID, first uint64, buf []byte) (Segment, error) {
	path := Path(dir, first)
	data, err := disk.ReadFile(fsys, path, buf, MaxSize)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = Missing(dir, first)
	case errors.Is(err, disk.ErrTooLarge):
		err = fault.Damaged(path, "the file is larger than any segment can be")
	case err != nil:
		err = fault.Reading(path, 0, err)
	}
	return Segment{Path: path, LogID: id, First: first, Data: data}, err
}

// Missing returns the damage that a segment of dir is gone.
func Missing(dir string, first uint64) error {
	return fault.Damaged(Path(dir, first), "the segment that starts at entry %d is missing", first)
}

// Scan calls visit, unless it is nil, for each entry. It stops without an error at the
// first entry that is incomplete or fails a checksum, and the caller decides whether that
// is an unfinished write or damage. An intact header with the wrong log ID or index is an
// error, because a crash cannot cause one. Scan also returns any error from visit.
func (s Segment) Scan(visit func(Entry) error) (Extent, error) {
	run := Extent{Next: s.First}
	for {
		rest := s.Data[run.Size:]
		length, prefix := binary.Uvarint(rest)
		if prefix <= 0 || length > uint64(len(rest)-prefix) {
			return run, nil
		}
		end := prefix + int(length)
		entry := rest[prefix:end:end]
		h, version, ok := decodeHeader(entry)
		switch {
		case !ok:
			return run, nil
		case version > Version:
			return run, fault.NewerFormat(s.Path, version)
		case h.LogID != s.LogID:
			return run, fault.Damaged(s.Path, "the entry at offset %d belongs to another log", run.Size)
		case h.Index != run.Next:
			return run, fault.Damaged(s.Path, "offset %d holds entry %d where %d belongs", run.Size, h.Index, run.Next)
		case !batchIntact(entry):
			return run, nil
		}
		if visit != nil {
			if err := visit(Entry{Header: h, Offset: run.Size, Data: entry[HeaderSize:], Batch: h.batchOf(entry)}); err != nil {
				return run, err
			}
		}
		run = Extent{Size: run.Size + end, Next: run.Next + 1, Synced: max(run.Synced, h.Synced)}
	}
}

// ScanWhole is Scan for a segment that must hold every entry before next, and
// nothing else. Anything short of that is damage.
func (s Segment) ScanWhole(next uint64, visit func(Entry) error) error {
	run, err := s.Scan(visit)
	return cmp.Or(err, s.checkWhole(run, next))
}

func (s Segment) checkWhole(run Extent, next uint64) error {
	switch {
	case run.Size < len(s.Data):
		return fault.Damaged(s.Path, "entry %d at offset %d is unreadable", run.Next, run.Size)
	case run.Next < next:
		return fault.Damaged(s.Path, "entries %d to %d are missing after offset %d: "+
			"this segment was cut short or the next one is gone", run.Next, next-1, run.Size)
	case run.Next > next:
		return fault.Damaged(s.Path, "the segment runs to entry %d but should end at %d", run.Next-1, next-1)
	}
	return nil
}

var errStopScan = errors.New("the scan has gone far enough")

// ScanThrough is ScanWhole for a segment that may go on after the entry with index last. It
// ignores whatever follows that entry, and returns s cut off there.
func (s Segment) ScanThrough(last uint64, visit func(Entry) error) (Segment, error) {
	run, err := s.Scan(func(e Entry) error {
		if e.Index > last {
			return errStopScan
		} else if visit != nil {
			return visit(e)
		}
		return nil
	})
	if run.Next > last {
		s.Data, err = s.Data[:run.Size], nil
	}
	return s, cmp.Or(err, s.checkWhole(run, last+1))
}

// FindProofOfSync looks for proof that the first bad entry, at run.Next, had been synced.
// The proof is a later intact header whose synced index is at least run.Next. It returns
// that header's index. It does not rely on the entries' lengths, and takes linear time.
func (s Segment) FindProofOfSync(run Extent) (index uint64, found bool) {
	for rest := s.Data[run.Size:]; ; rest = rest[1:] {
		at := bytes.Index(rest, s.LogID[:])
		if at < 0 {
			return 0, false
		}
		rest = rest[at:]
		if h, _, ok := decodeHeader(rest); ok && h.Synced >= run.Next {
			return h.Index, true
		}
	}
}
