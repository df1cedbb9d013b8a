package recovery

import (
	"errors"

	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/segment"
)

// Replay visits every intact entry after the checkpoint, in order. whole is set until
// the first gap. It holds one segment in memory at a time.
func (s *Survey) Replay(visit func(index uint64, batch []byte, whole bool) error) error {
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
			whole := index == next
			if whole {
				next++
			}
			return visit(index, batch, whole)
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
