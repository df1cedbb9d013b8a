package core

import (
	"fmt"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// Change says how far a change to a stream reaches. Each level includes those
// below it.
type Change uint8

const (
	// ChangedPending is a delivery, an acknowledgement, a claim, a new consumer
	// or a new setting. No reader of new entries has more to read.
	ChangedPending Change = iota + 1
	// ChangedGroup is a group made, removed or moved, or one that may have more to
	// deliver: entries became due, a key became free, or there is room under its limit.
	ChangedGroup
	// ChangedStream is a change to the stream's entries, name, expiry or existence.
	ChangedStream
)

// Options configures an Engine. The functions are called in the middle of an
// operation, never by Apply, and must not use the Engine.
type Options struct {
	// MaxEntrySize is the most bytes in an entry's names and values together.
	// Zero means no limit.
	MaxEntrySize int
	// Changed, if set, hears of every change.
	Changed func(stream string, how Change)
	// Appended, if set, hears of every new entry.
	Appended func(stream string, entry Entry)
	// HiddenAppended, if set, hears of every new value in a hidden stream.
	HiddenAppended func()
	// Dropped, if set, hears of entries that a Retention has removed while a group
	// had yet to read or acknowledge them.
	Dropped func(stream string, entries int64)
	// TrimmedUnread, if set, hears of entries that a trim or a Retention has removed
	// before a group was given them.
	TrimmedUnread func(stream, group string, entries int64)
	// Abandoned, if set, hears of each entry that a group has given up without moving
	// it to a dead-letter stream.
	Abandoned func(stream, group string)
	// Stalled, if set, hears each time that a stream's dead letter or delayed entry
	// could not be appended, and why. It is kept, and tried again.
	Stalled func(stream string, reason error)
	// Blocked, if set, says whether a consumer is waiting for entries at this
	// moment. One that is does not expire.
	Blocked func(stream, group, consumer string) bool
}

// Engine holds all streams. It and its transactions are for one goroutine at a
// time. Batches are numbered from 1, whether applied or sealed.
type Engine struct {
	opts Options

	streams    map[string]*stream
	hidden     map[string]*stream
	byNumber   map[uint64]*stream
	byHash     sorted.Map[*stream] // the order of Scan
	lastNumber uint64
	expiries   sorted.Map[*stream] // by time and number
	sweeps     sorted.Map[*stream] // when to apply retention and drop old idempotency records
	timers     timers
	states     states
	declared   map[string][]DeclaredGroup
	configured map[string]*configuration
	retention  map[string]*Retention
	captures   captures
	totals     Totals
	refusing   string // why appends are refused, if they are

	blocks   block.Store
	unsaved  map[uint64]*stream   // changed since the last checkpoint
	sections *checkpoint.Sections // of the next checkpoint, so far

	open         uint64 // the index of batch
	batch        []byte
	awaited      bool   // some result rests on batch
	namesChanged uint64 // the last batch that made, renamed or removed a stream
	wakeReaders  bool   // the effect in hand reaches as far as ChangedGroup
	at           effectTarget
	in           wire.Reader
	ids          []sorted.Key     // scratch
	matched      []*subjectFilter // scratch
}

// New returns an empty Engine.
func New(opts Options) *Engine {
	return &Engine{
		opts:      opts,
		streams:   map[string]*stream{},
		hidden:    map[string]*stream{},
		byNumber:  map[uint64]*stream{},
		declared:  map[string][]DeclaredGroup{},
		open:      1,
		retention: map[string]*Retention{},
		unsaved:   map[uint64]*stream{},
		sections:  new(checkpoint.Sections),
		states:    states{values: map[string]string{}, unsaved: map[string]struct{}{}},
	}
}

// Apply replays the next batch. The open batch must be empty. After an error
// the Engine must not be used.
func (e *Engine) Apply(batch []byte) error {
	e.in = wire.Reader{Rest: batch}
	for len(e.in.Rest) > 0 {
		offset := len(batch) - len(e.in.Rest)
		if !e.applyNext() {
			return fmt.Errorf("batch %d has an effect of kind %d at byte %d that this version cannot apply", e.open, batch[offset], offset)
		}
	}
	e.advance()
	return nil
}

// Open returns the size of the open batch, and whether any result rests on it.
// One that none rests on holds only such things as when a consumer last asked,
// and can wait for company.
func (e *Engine) Open() (size int, awaited bool) { return len(e.batch), e.awaited }

// Seal hands over the open batch with its index, and starts the next in the
// memory of spare, which may be nil.
func (e *Engine) Seal(spare []byte) (index uint64, batch []byte) {
	index, batch = e.open, e.batch
	e.batch = spare[:0]
	e.advance()
	return index, batch
}

func (e *Engine) advance() {
	e.open++
	e.awaited, e.at, e.in = false, effectTarget{}, wire.Reader{}
}

// scratch returns an empty list of IDs that is valid until the next call.
func (e *Engine) scratch() []sorted.Key {
	if cap(e.ids) > 1<<16 {
		e.ids = nil
	}
	return e.ids[:0]
}
