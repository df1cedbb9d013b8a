package core

import (
	"errors"

	"github.com/weirmq/weir/core/internal/block"
)

// Tx runs operations at one moment in time, and keeps track of the batch that
// their results rest on. There is no rollback: an operation either is refused
// before its first change or happens whole.
type Tx struct {
	e     *Engine
	now   int64
	needs uint64
	pager block.Pager
}

// Begin readies tx, which may have been used before, for operations at the
// time now.
func (e *Engine) Begin(tx *Tx, now int64) { *tx = Tx{e: e, now: max(now, 0)} }

// Now returns the time that the operations take as the present.
func (tx *Tx) Now() int64 { return tx.now }

// Needs returns the index of the latest batch that any result so far rests on.
// None may be revealed before that batch is durable.
func (tx *Tx) Needs() uint64 { return tx.needs }

// Isolate keeps other operations from running between this Tx's, even while a
// block is loaded. The first change does so too.
func (tx *Tx) Isolate() { tx.pager.Immediate = true }

// maxBatch leaves room below the log's limit for the largest single operation.
const maxBatch = 640 << 20

// Room returns ErrFull once so much has been done as one atomic whole that no
// more can be logged with it. Whoever runs an unbounded number of operations
// together asks before each.
func (tx *Tx) Room() error {
	if len(tx.e.batch) < maxBatch {
		return nil
	}
	return refusal{ErrFull, "the transaction has made its limit of 640 MiB of changes"}
}

func (tx *Tx) restOn(batch uint64) {
	tx.needs = max(tx.needs, batch)
	if batch == tx.e.open {
		tx.e.awaited = true
	}
}

// paged runs an operation that looks into blocks. The operation makes its
// decision, returns tx.pager.Err() if there is one, and only then changes
// anything; it starts over once the cold blocks that it named are loaded.
func paged[T any](tx *Tx, operation func() (T, error)) (T, error) {
	if err := tx.Room(); err != nil {
		var none T
		return none, err
	}
	defer tx.pager.Release()
	for {
		result, err := operation()
		if err == nil || !errors.Is(err, block.ErrCold) {
			return result, err
		}
		tx.e.outside(tx.pager.Load)
	}
}

// find returns the stream with that name, or nil.
func (tx *Tx) find(name string) *stream {
	s := tx.e.streams[name]
	if s != nil && s.expired(tx.now) {
		tx.removeStream(s)
		s = tx.e.streams[name]
	}
	if s == nil {
		tx.restOn(tx.e.namesChanged)
		return nil
	}
	tx.restOn(s.changed)
	return s
}

func (tx *Tx) findGroup(stream, name string) (*group, error) {
	s := tx.find(stream)
	if s == nil {
		return nil, ErrNoStream
	}
	if g := s.groups.get(name); g != nil {
		return g, nil
	}
	return nil, ErrNoGroup
}

// orAll turns a limit of zero or less into no limit.
func orAll(limit int64) int64 {
	if limit <= 0 {
		return 1<<63 - 1
	}
	return limit
}
