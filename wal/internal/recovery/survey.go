package recovery

import (
	"errors"
	"io/fs"
	"math"
	"slices"

	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
	"github.com/weirmq/weir/wal/internal/state"
)

// Survey describes a log that may be damaged.
type Survey struct {
	// Damage lists the damaged files. What a crash leaves behind does not count.
	Damage fault.Report
	// Lost says that an entry after the checkpoint, which may have been acknowledged,
	// is unreadable or missing.
	Lost bool
	// Last is the greatest index that the log mentions.
	Last uint64

	dir        Dir
	checkpoint Checkpoint
	segments   []uint64     // all that exist
	record     state.Record // zero unless recorded
	recorded   bool         // the record is intact and the checkpoint's

	next        uint64 // the index after the unbroken run that follows the checkpoint
	durable     uint64 // the highest index that is known to have been synced
	highestSeen uint64 // the highest index in any header
	tail        tailCondition
}

// tailCondition describes the last of the segments that exist.
type tailCondition struct {
	last          uint64 // its last intact entry, or the index before it
	trailingBytes bool   // bytes other than padding follow that entry
	torn          bool   // bytes other than padding follow its first unbroken run of entries
	damaged       bool
	full          bool
}

// Survey reads the whole log and checks it against checkpoint. It writes nothing. Damage goes in the
// result, so the only error of package fault that it returns is that of a newer format.
func (d Dir) Survey(checkpoint Checkpoint) (*Survey, error) {
	s := &Survey{dir: d, checkpoint: checkpoint, next: checkpoint.Index + 1}
	if err := s.readRecord(); err != nil {
		return nil, err
	}
	if err := s.listSegments(); err != nil {
		return nil, err
	}
	var buf []byte
	for i := range s.segments {
		read, err := s.read(i, buf)
		if err := s.Damage.Note(err); err != nil {
			return nil, err
		}
		if err := s.examine(i, read, err != nil); err != nil {
			return nil, err
		}
		buf = read.Data
	}
	if len(s.Damage) == 0 {
		_ = s.Damage.Note(d.checkEnd(&checkpoint, s.tail.last))
	}
	s.Last, s.Lost = max(s.Last, s.durable, s.highestSeen), s.lostFrom(s.next)

	staged, err := d.staged()
	if slices.Contains(staged, d.stagedPath(checkpoint.Index)) {
		s.Damage, s.Lost = fault.Report{{Path: d.StatePath(), Problem: "a repair was interrupted before it had replaced the log"}}, false
	}
	return s, err
}

func (s *Survey) readRecord() error {
	d := s.dir
	record, err := state.Load(d.FS, d.StatePath())
	if err != nil {
		return s.Damage.Note(fault.Reading(d.StatePath(), 0, err))
	}
	if record.LogID == s.checkpoint.LogID {
		s.record, s.recorded, s.durable = record, true, record.Synced
	}
	if s.recorded && s.checkpoint.Unknown {
		return nil
	}
	return s.Damage.Note(d.checkStart(&s.checkpoint, record))
}

func (s *Survey) listSegments() error {
	files, err := s.dir.list()
	if errors.Is(err, fs.ErrNotExist) {
		err = fault.Damaged(s.dir.LogPath(), "the log's folder is missing")
	}
	s.segments = files.segments
	for _, first := range []uint64{s.record.Oldest, s.record.Newest} {
		if s.recorded && !slices.Contains(s.segments, first) {
			_ = s.Damage.Note(segment.Missing(s.dir.LogPath(), first))
		}
	}
	return s.Damage.Note(err)
}

func (s *Survey) read(i int, buf []byte) (segment.Segment, error) {
	return segment.Read(s.dir.FS, s.dir.LogPath(), s.checkpoint.LogID, s.segments[i], buf)
}

// limit returns the index that follows the i'th segment, if that is sealed.
func (s *Survey) limit(i int) (next uint64, sealed bool) {
	switch {
	case i+1 < len(s.segments):
		return s.segments[i+1], true
	case s.record.Newest > s.segments[i]:
		return s.record.Newest, true
	}
	return math.MaxUint64, false
}

// examine checks the i'th segment and adds what it finds to the survey.
func (s *Survey) examine(i int, read segment.Segment, unreadable bool) error {
	limit, sealed := s.limit(i)
	last := read.First - 1
	found, err := read.Search(limit, func(index uint64, _ []byte) error {
		if last = index; last == s.next {
			s.next++
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.durable, s.highestSeen = max(s.durable, found.Synced, read.First-1), max(s.highestSeen, found.HighestIndex)
	if len(read.Data) > 0 {
		s.Last = max(s.Last, read.First)
	}

	run, err := read.Scan(nil)
	size := len(read.Data)
	if !sealed && !s.record.Clean && isPadding(read.Data[run.Size:]) && (s.recorded || s.endsAsIfPadded(read, run)) {
		size = run.Size
	}
	switch {
	case read.First < s.record.Oldest && !errors.Is(err, fault.ErrNewerFormat):
		err = nil
	case err != nil:
	case !sealed:
		err = findings{record: s.record, tail: read, run: run}.checkTail()
	case run.Next < limit && run.Size == len(read.Data) && run.Size >= s.dir.SegmentSize:
		err = segment.Missing(s.dir.LogPath(), run.Next)
	default:
		err = read.ScanWhole(limit, nil)
	}
	s.tail = tailCondition{
		last:          last,
		trailingBytes: unreadable || found.End < size,
		torn:          run.Size < size,
		damaged:       unreadable || err != nil,
		full:          size >= s.dir.SegmentSize,
	}
	return s.Damage.Note(err)
}

// endsAsIfPadded reports whether padding could have given the segment its length. When the
// state record is lost, this is the only way to tell padding from entries that were zeroed.
func (s *Survey) endsAsIfPadded(read segment.Segment, run segment.Extent) bool {
	from := len(read.Data) - segment.MaxPadding
	fits := len(read.Data) == s.dir.SegmentSize || from == run.Size
	// These bytes have passed this scan before.
	_, _ = read.Scan(func(e segment.Entry) error {
		fits = fits || e.Offset == from
		return nil
	})
	return fits
}

// LostAfter is Lost for the entries after index, which is the last intact one.
func (s *Survey) LostAfter(index uint64) bool { return s.Lost && s.lostFrom(index+1) }

// lostFrom reports whether an acknowledged entry at or after next may have been lost. If
// damage hides where the log ended, it reports true.
func (s *Survey) lostFrom(next uint64) bool {
	highest := max(s.durable, s.highestSeen)
	if next <= s.durable || highest < s.checkpoint.Index {
		return true
	}
	if s.record.Clean && highest == s.record.Synced {
		return false
	}
	if len(s.segments) == 0 || s.segments[len(s.segments)-1] < s.record.Newest {
		return true
	}
	unfinished := s.tail.trailingBytes || s.highestSeen >= next || s.tail.last < max(s.record.Synced, s.checkpoint.Index)
	if !s.recorded {
		// A full segment has a successor, unless a crash came between the two.
		return unfinished || s.tail.full
	}
	return unfinished && (s.tail.damaged || s.tail.last < s.checkpoint.Index)
}

// Replay visits every intact entry after the checkpoint, in order. beforeGap is set until
// the first gap. It holds one segment in memory at a time.
func (s *Survey) Replay(visit func(index uint64, batch []byte, beforeGap bool) error) error {
	next := s.checkpoint.Index + 1
	var buf []byte
	for i := range s.segments {
		limit, _ := s.limit(i)
		read, err := s.read(i, buf)
		if err != nil && !errors.Is(err, fault.ErrDamaged) {
			return err
		}
		_, err = read.Search(limit, func(index uint64, batch []byte) error {
			if index <= s.checkpoint.Index {
				return nil
			}
			beforeGap := index == next
			if beforeGap {
				next++
			}
			return visit(index, batch, beforeGap)
		})
		if err != nil {
			return err
		}
		buf = read.Data
	}
	if next < s.next {
		return fault.Damaged(s.dir.LogPath(), "entry %d was readable a moment ago, and no longer is", next)
	}
	return nil
}

// PathsToSetAside returns the paths that must be kept if the log is replaced: all of a
// damaged log, and otherwise a segment whose end recovery would have set aside.
func (s *Survey) PathsToSetAside() (paths []string) {
	segments := s.segments
	switch {
	case len(s.Damage) > 0:
		paths = append(paths, s.dir.StatePath())
	case s.tail.torn:
		segments = segments[len(segments)-1:]
	default:
		return nil
	}
	for _, first := range segments {
		paths = append(paths, segment.Path(s.dir.LogPath(), first))
	}
	return paths
}
