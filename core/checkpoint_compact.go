package core

import (
	"iter"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

func (e checkpointSource) Held(file uint64) bool           { return e.blocks.Held(file) }
func (e checkpointSource) Shorten(file uint64, from int64) { e.blocks.Shorten(file, from) }
func (e checkpointSource) Shortened() []uint64             { return e.blocks.Shortened() }
func (e checkpointSource) Detach(file uint64) func() error { return e.blocks.Detach(file) }

// lists returns the stream's list of entries, and its list of deferred entries if it has one.
func (s *stream) lists() []*block.List {
	if s.deferred == nil {
		return []*block.List{&s.entries}
	}
	return []*block.List{&s.entries, &s.deferred.entries}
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

func (e checkpointSource) DeadEnds() []checkpoint.File         { return e.blocks.DeadEnds(listsOf(e.byNumber)) }
func (e checkpointSource) ReleaseEnds(files []checkpoint.File) { e.blocks.ReleaseEnds(files) }

func (e checkpointSource) CheckMerges(merge int64) checkpoint.Preparation {
	return e.blocks.CheckMerges(merge, listsOf(e.unsaved))
}

func (e checkpointSource) Repack(limit int64) checkpoint.Preparation {
	return e.blocks.Repack(limit, func(take func(*block.List) bool) {
		for _, s := range e.byNumber {
			for _, l := range s.lists() {
				if take(l) {
					e.markUnsaved(s)
				}
			}
		}
	})
}
