package core

import (
	"errors"
	"math"

	"github.com/weirmq/weir/core/internal/block"
)

// Tx runs operations at one moment in time, and tracks the latest batch that their results
// depend on. There is no rollback: an operation is either refused before its first change or
// carried out in full.
type Tx struct {
	e     *Engine
	now   int64
	needs uint64
	pager block.Pager

	dryRunning  bool
	keepsImport bool // its changes do not end an import
}

// Begin readies tx, which may have been used before, for operations at the
// time now.
func (e *Engine) Begin(tx *Tx, now int64) { *tx = Tx{e: e, now: max(now, 0)} }

// Resume is Begin for a Tx whose operation was abandoned while it waited for blocks. tx keeps
// what has been loaded for it since, even if the cache does not.
func (e *Engine) Resume(tx *Tx, now int64) {
	*tx = Tx{e: e, now: max(now, 0), pager: tx.pager}
	if tx.pager.Err() != nil {
		tx.pager.EndOperation() // the operation concerned meets the error again
		tx.Isolate()
	}
}

// Now returns the time that the operations take as the present.
func (tx *Tx) Now() int64 { return tx.now }

// Needs returns the index of the latest batch that any result so far depends on. No result may
// be shown to a client before that batch is durable.
func (tx *Tx) Needs() uint64 { return tx.needs }

// Isolate keeps other operations from running, even while this Tx loads a block. That lasts until the next
// Engine.Begin, which for a broker.Tx is the end of the step. A step's first change isolates it too.
func (tx *Tx) Isolate() { tx.pager.Immediate = !tx.dryRunning }

// maxBatch leaves room below the log's limit for the largest single operation.
const maxBatch = 640 << 20

// Room returns ErrFull once the open batch is too large for more changes to be logged with it.
// A caller that runs an unbounded number of operations in one Tx must call Room before each.
func (tx *Tx) Room() error {
	if len(tx.e.batch) < maxBatch {
		return nil
	}
	return refusal{ErrFull, "the transaction has made its limit of 640 MiB of changes"}
}

// Reserve says that about that many bytes of changes will follow in this step. If they are many, it makes room for
// them in the open batch, which would otherwise be copied each time that it grows.
func (tx *Tx) Reserve(bytes int) {
	if e, size := tx.e, min(len(tx.e.batch)+bytes, maxBatch); bytes > largeBatch && size > cap(e.batch) && !tx.dryRunning {
		e.batch = append(make([]byte, 0, size), e.batch...) // slices.Grow would touch all of the memory
	}
}

// dependOn records that a result of this Tx must wait until that batch is durable.
func (tx *Tx) dependOn(batch uint64) {
	tx.needs = max(tx.needs, batch)
	if batch == tx.e.open {
		tx.e.awaited = true
	}
}

// paged runs an operation that reads blocks. The operation must first decide what to do, then
// return the error of tx.blocksErr if there is one, and only then make changes. If it returns
// block.ErrCold, paged releases the lock, loads the blocks that it asked for, and runs it
// again.
func paged[T any](tx *Tx, operation func() (T, error)) (result T, err error) {
	if err := tx.Room(); err != nil {
		return result, err
	}
	for result, err = operation(); err != nil && !tx.dryRunning; result, err = operation() {
		if errors.Is(err, block.ErrCold) {
			tx.e.blocks.Unlocked(tx.pager.Fetch())
			err = tx.pager.Err()
		}
		if err != nil {
			tx.pager.EndOperation()
			break
		}
	}
	return result, err
}

// pagedStream is paged for an operation on a stream that must exist. It finds the stream for
// each attempt, because the stream may be removed while blocks load.
func pagedStream[T any](tx *Tx, name string, operation func(*stream) (T, error)) (T, error) {
	return paged(tx, func() (none T, _ error) {
		s := tx.find(name)
		if s == nil {
			return none, tx.noStream(name)
		}
		return operation(s)
	})
}

// pagedGroup is pagedStream for an operation on a group.
func pagedGroup[T any](tx *Tx, stream, name string, operation func(*group) (T, error)) (T, error) {
	return paged(tx, func() (none T, _ error) {
		g, err := tx.findGroup(stream, name)
		if err != nil {
			return none, err
		}
		return operation(g)
	})
}

// blocksErr returns nil if every block that the operation asked for was available. Otherwise
// the operation's decision is based on placeholder answers, and it must return the error without
// changing anything.
func (tx *Tx) blocksErr() error {
	if tx.dryRunning {
		return block.ErrCold
	}
	return tx.pager.Err()
}

// Prefetch prepares for n operations that must run atomically, and then isolates the Tx. It
// makes a dry run of each operation to learn which blocks it would read, and loads those while
// others may use the Engine. A dry run changes nothing and its results are meaningless. It may
// be ended by a panic at any call on the Tx, which Prefetch recovers. If no block is cold,
// there are no dry runs.
func (tx *Tx) Prefetch(n int, operation func(i int)) {
	if !tx.pager.Immediate && !tx.dryRunning && tx.e.blocks.AnyCold() {
		for i := range n {
			tx.dryRun(operation, i)
		}
		if tx.pager.Err() != nil {
			tx.e.blocks.Unlocked(tx.pager.Fetch())
			tx.pager.EndOperation() // the operation concerned meets any error again
		}
	}
	tx.Isolate()
}

// dryRunEnd is the panic value that stops a dry run before its first change.
type dryRunEnd struct{}

func (tx *Tx) dryRun(operation func(int), i int) {
	tx.dryRunning = true
	defer func() {
		tx.dryRunning = false
		if reason := recover(); reason != nil && reason != (dryRunEnd{}) {
			panic(reason)
		}
	}()
	operation(i)
}

// find returns the stream with that name, or nil. It first removes the stream if it has
// expired.
func (tx *Tx) find(name string) *stream {
	s := tx.e.streams[name]
	if s != nil && s.expired(tx.now) {
		tx.removeStream(s)
		s = tx.e.streams[name]
	}
	if s == nil {
		tx.dependOn(tx.e.namesChanged)
		return nil
	}
	tx.dependOn(s.changed)
	return s
}

func (tx *Tx) findGroup(stream, name string) (*group, error) {
	s := tx.find(stream)
	if s == nil {
		return nil, tx.noStream(stream)
	}
	if g := s.groups.get(name); g != nil {
		return g, nil
	}
	return nil, ErrNoGroup
}

// orAll turns a limit of zero or less into no limit.
func orAll(limit int64) int64 {
	if limit <= 0 {
		return math.MaxInt64
	}
	return limit
}
