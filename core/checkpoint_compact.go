package core

import (
	"iter"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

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

func (e checkpointSource) DeadTails() []checkpoint.File {
	return e.blocks.DeadTails(listsOf(e.byNumber))
}

func (e checkpointSource) CheckMerges(merge int64) checkpoint.Preparation {
	const listsPerPause = 4096
	return e.blocks.CheckMerges(merge, func(yield func(*block.List) bool) {
		n := 0
		for l := range listsOf(e.unsaved) {
			if n++; !yield(l) {
				return
			} else if n%listsPerPause == 0 {
				e.blocks.Unlocked(func() {})
			}
		}
	})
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

func (e checkpointSource) RepackSparse(limit, worth int64) checkpoint.Preparation {
	return e.blocks.RepackSparse(limit, worth, func(stream uint64) { e.markUnsaved(e.byNumber[stream]) })
}
