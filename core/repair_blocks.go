package core

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// streamsByName returns all streams, hidden ones included, sorted by name.
func (e *Engine) streamsByName() []*stream {
	return slices.SortedFunc(maps.Values(e.byNumber), func(a, b *stream) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.number, b.number))
	})
}

// beginRepair begins a Tx whose effects are not logged, because a checkpoint follows. The
// caller must seal the batch.
func (e checkpointSource) beginRepair() *Tx {
	tx := new(Tx)
	e.Begin(tx, 0)
	return tx
}

func (e checkpointSource) Count() (streams, entries int64) {
	for _, s := range e.streams {
		entries += s.entries.Len()
	}
	return int64(len(e.streams)), entries
}

func (e checkpointSource) GiveUpBlocks(numbers []uint64) (losses []checkpoint.Loss, _ error) {
	files := map[uint64]bool{}
	for _, number := range numbers {
		files[number] = true
	}
	tx := e.beginRepair()
	defer e.Seal(nil)
	for _, s := range e.streamsByName() {
		if lost := s.deferred.removeUnreadable(files); lost > 0 {
			e.markUnsaved(s)
			losses = append(losses, checkpoint.Loss{Stream: s.name, Entries: lost})
		}
		var previous uint64 // the last ordinal given up
		for _, lost := range s.entries.Unreadable(files) {
			if previous == 0 || s.entries.Count(previous+1, lost.First) > 0 {
				losses = append(losses, checkpoint.Loss{Stream: s.name, From: ID(lost.FirstID).String()})
			}
			loss := &losses[len(losses)-1]
			loss.To, loss.Entries, previous = ID(lost.LastID).String(), loss.Entries+lost.N, lost.Last
			tx.removeRun(s, lost.Run)
		}
		if previous == 0 {
			continue
		}
		if err := s.entries.Recount(); err != nil {
			return nil, err
		}
	}
	return losses, nil
}
