package section

import (
	"bytes"
	"iter"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/wal/internal/fault"
	"github.com/weirmq/weir/wal/internal/frame"
)

// Merge applies files, oldest first, and then changes, which may be nil. It calls visit
// with each Put that is still in effect, in key order. A section is valid only during the
// call. Merge holds one frame of each file in memory.
func Merge(fsys disk.FS, files []frame.File, changes *checkpoint.Sections, visit func(checkpoint.Section) error) error {
	return MergeChanges(fsys, files, changes, func(s checkpoint.Section) error {
		if s.Kind != checkpoint.Put {
			return nil
		}
		return visit(s)
	})
}

// MergeChanges is Merge for files that come after others. It also visits the deletions, which still apply to those.
func MergeChanges(fsys disk.FS, files []frame.File, changes *checkpoint.Sections, visit func(checkpoint.Section) error) error {
	var sources []source
	for _, file := range files {
		frames, err := file.Scan(fsys)
		if err != nil {
			return err
		}
		defer frames.Close()
		sources = append(sources, fileSource(file.Path, frames))
	}
	if changes != nil {
		pull, stop := iter.Pull(changes.Sorted())
		defer stop()
		sources = append(sources, func(s *checkpoint.Section) (ok bool, _ error) {
			*s, ok = pull()
			return ok, nil
		})
	}

	var heads queue
	for rank, s := range sources {
		heads = slices.Insert(heads, 0, &head{source: s, rank: rank})
		if err := heads.advance(); err != nil {
			return err
		}
	}
	var deleted trees
	var key []byte
	for first := true; len(heads) > 0; first = false {
		h := heads[0]
		newest := first || !bytes.Equal(h.Key, key)
		key = append(key[:0], h.Key...)
		covered := deleted.cover(h)
		if !covered && h.Kind == checkpoint.DeleteTree {
			deleted = append(deleted, tree{prefix: slices.Clone(key), rank: h.rank})
		}
		if !covered && newest {
			if err := visit(h.Section); err != nil {
				return err
			}
		}
		if err := heads.advance(); err != nil {
			return err
		}
	}
	return nil
}

// source yields one checkpoint's changes, in key order. It sets s to the next change, which is
// valid until the next call.
type source func(s *checkpoint.Section) (ok bool, err error)

func fileSource(path string, frames *frame.Scanner) source {
	var records []byte // what is left of the current frame
	return func(s *checkpoint.Section) (ok bool, err error) {
		if len(records) == 0 {
			if !frames.More() {
				return false, nil
			}
			if records, err = frames.Next(); err != nil {
				return false, err
			}
		}
		if records, ok = decodeRecord(records, s); !ok {
			return false, fault.Damaged(path, "a record is malformed")
		}
		return true, nil
	}
}

// head is the first change of a source that has not been merged yet.
type head struct {
	checkpoint.Section
	source source
	rank   int // higher is newer
}

// queue is ordered by key, and then newest first. There are few sources and
// their keys come in runs, so this takes fewer comparisons than a heap.
type queue []*head

// advance replaces the first head with the next change of its source.
func (q *queue) advance() error {
	heads := *q
	h := heads[0]
	if ok, err := h.source(&h.Section); !ok {
		*q = heads[1:]
		return err
	}
	for i := 1; i < len(heads); i++ {
		if order := bytes.Compare(h.Key, heads[i].Key); order < 0 || order == 0 && h.rank > heads[i].rank {
			break
		}
		heads[i-1], heads[i] = heads[i], h
	}
	return nil
}

// tree is a DeleteTree whose prefix may still match keys that the merge has not reached.
type tree struct {
	prefix []byte
	rank   int
}

// trees is a stack. Each tree lies within the one before it, and is newer.
type trees []tree

// cover pops the trees that do not contain h's key, and reports whether one of the rest deletes h.
func (t *trees) cover(h *head) bool {
	for n := len(*t); n > 0; n-- {
		if inner := (*t)[n-1]; bytes.HasPrefix(h.Key, inner.prefix) {
			return h.rank <= inner.rank
		}
		*t = (*t)[:n-1]
	}
	return false
}
