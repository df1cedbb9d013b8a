package shard

import "github.com/weirmq/weir/internal/storage/checkpoint"

const (
	// mostReadAheads is how many consumers' next blocks may be loading at once.
	mostReadAheads = 4
	// mostLoads is how many turns in a row may be postponed. The next one loads under the lock, so that it finishes.
	mostLoads = 16
)

// blockAccess tells the engine how to load cold blocks, which are those that only the disk has.
func (s *Shard) blockAccess() checkpoint.BlockAccess {
	slots := make(chan struct{}, mostReadAheads)
	return checkpoint.BlockAccess{
		Reader:     s.checkpoints.store,
		ReadCached: s.checkpoints.store.ReadCachedBlock,
		CacheSize:  s.checkpoints.budget.cache,
		Unlocked:   s.loadBlocks,
		Background: func(load func()) bool {
			select {
			case slots <- struct{}{}:
				go func() {
					load()
					<-slots
				}()
				return true
			default:
				return false
			}
		},
	}
}

// loadBlocks is called by an operation that needs cold blocks. It releases s.mu while they load.
//
// A waiter's turn cannot release the lock, because it runs in the middle of another client's request. That client
// must not wait for the disk either. So a read in a turn is abandoned, by a panic that postpone recovers.
func (s *Shard) loadBlocks(load func()) {
	switch {
	case s.waits.postponable:
		panic(needsDisk{load})
	case s.waits.current != nil:
		load()
	default:
		s.yield()
		s.requestCommit() // an operation that works in parts must not leave them all to one commit
		s.mu.Unlock()
		defer s.mu.Lock()
		load()
	}
}

type needsDisk struct{ load func() }

// tryRead calls read, and reports true. But in a waiter's turn, if read needs cold blocks, it abandons read and
// reports false. The waiter then gets another turn once the blocks are loaded. Like the engine's operations, read
// must make no change until it has its blocks.
func (tx *Tx) tryRead(read func()) (finished bool) {
	ws := &tx.s.waits
	if ws.current == nil || ws.postponable {
		read()
		return true
	} else if ws.current.loading {
		return false
	}
	ws.postponable = true
	defer tx.postpone(ws.current)
	read()
	return true
}

// postpone recovers the panic of loadBlocks, and loads the blocks in the background.
func (tx *Tx) postpone(w *Waiter) {
	s := tx.s
	s.waits.postponable = false
	switch reason := recover().(type) {
	case nil:
	case needsDisk:
		tx.earlier = max(tx.earlier, Commit(tx.Needs()))
		w.loading, w.postponed = true, new(tx.Tx)
		s.engine.Begin(&tx.Tx, tx.Now())
		places := w.places // it may be cancelled meanwhile
		go func() {
			reason.load()
			_, _ = s.submit(func(tx *Tx) { // a stopped shard has no waiters to serve
				w.loading = false
				tx.Wake(w)
				for _, p := range places {
					if p.queue.kind == groupReaders {
						s.waits.wake(p.queue)
					}
				}
			})
		}()
	default:
		panic(reason)
	}
}

// beginTurn starts a waiter's turn, with the blocks that its last turn was postponed for.
func (tx *Tx) beginTurn(w *Waiter, now int64) {
	if w.postponed == nil {
		w.loads = 0
		tx.s.engine.Begin(&tx.Tx, now)
		return
	}
	tx.Tx, w.postponed = *w.postponed, nil
	tx.s.engine.Resume(&tx.Tx, now)
	w.loads++
	if w.loads >= mostLoads {
		tx.Isolate()
	}
}

// Prefetch is that of [core.Tx].
func (tx *Tx) Prefetch(n int, operation func(i int)) {
	tx.tryRead(func() { tx.Tx.Prefetch(n, operation) })
}
