package shard

import (
	"runtime"
	"time"
)

// Unlocked is Step for a long request. Between the two steps it lets other callers run, and calls fn, which may be
// nil. fn must not use tx. In a waiter's turn, which cannot release the shard, Unlocked only calls fn.
func (tx *Tx) Unlocked(fn func()) {
	s := tx.s
	if fn == nil {
		fn = runtime.Gosched
	}
	if s.waits.current != nil {
		fn()
		return
	}
	tx.Step()
	s.armTimer(tx.Now())
	s.requestCommit()
	s.loadBlocks(fn)
	if s.awaitRoom() != nil {
		tx.earlier = never // the log may have ended before the next step
	}
	s.engine.Begin(&tx.Tx, time.Now().UnixMilli())
}
