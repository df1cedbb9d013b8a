package core

import (
	"iter"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

func (e source) Held(file uint64) bool           { return e.shelf.Held(file) }
func (e source) Shorten(file uint64, from int64) { e.shelf.Shorten(file, from) }
func (e source) Shortened() []uint64             { return e.shelf.Shortened() }
func (e source) Detach(file uint64) func() error { return e.shelf.Detach(file) }

// lists returns the stream's entries, and those that it keeps aside.
func (s *stream) lists() []*block.List {
	if s.aside == nil {
		return []*block.List{&s.entries}
	}
	return []*block.List{&s.entries, &s.aside.entries}
}

// listsOf yields the lists of all the streams.
func listsOf(streams map[uint64]*stream) iter.Seq[*block.List] {
	return func(yield func(*block.List) bool) {
		for _, s := range streams {
			for _, l := range s.lists() {
				if !yield(l) {
					return
				}
			}
		}
	}
}

func (e source) DeadEnds() []checkpoint.File         { return e.shelf.DeadEnds(listsOf(e.byNumber)) }
func (e source) ReleaseEnds(files []checkpoint.File) { e.shelf.ReleaseEnds(files) }

func (e source) CheckMerges(merge int64) checkpoint.Preparation {
	return e.shelf.CheckMerges(merge, listsOf(e.unsaved))
}

func (e source) Repack(limit int64) checkpoint.Preparation {
	return e.shelf.Repack(limit, func(take func(*block.List) bool) {
		for _, s := range e.byNumber {
			for _, l := range s.lists() {
				if take(l) {
					e.unsave(s)
				}
			}
		}
	})
}
