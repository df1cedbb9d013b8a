package core

import (
	"fmt"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// Change says what kind of change a stream had. Each level includes those below it.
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
	// MaxIndexMemory is the most bytes in all the indexes by subject. Past it, the indexes that
	// only serve queries are dropped, and the others take no new subjects. A quarter beyond it
	// they stop growing. Zero means no limit.
	MaxIndexMemory int64
	// MaxValueMemory is the most bytes that all values may take. Zero means no limit.
	MaxValueMemory int64
	// ValueChanged, if set, is called for every change to a value, in place of Changed.
	ValueChanged func(key string)
	// Displaced, if set, is called when a value is renamed because a stream needs its name.
	Displaced func(key, to string)
	// Changed, if set, is called for every change to a stream.
	Changed func(stream string, how Change)
	// Readers, if set, is told which readers each change concerns.
	Readers Readers
	// Appended, if set, is called for every new entry.
	Appended func(stream string, entry Entry)
	// HiddenAppended, if set, is called for every new value in a hidden stream.
	HiddenAppended func()
	// Dropped, if set, is called when a Retention removes entries that a group has not read or
	// not acknowledged.
	Dropped func(stream string, entries int64)
	// TrimmedUnread, if set, is told how many entries a trim or a Retention has removed before a
	// group received them. ReportTrimmedUnread calls it, and so does the removal of the group.
	TrimmedUnread func(stream, group string, entries int64)
	// Abandoned, if set, is called for each entry that a group gives up without moving it to a
	// dead-letter stream.
	Abandoned func(stream, group string)
	// GivenUp, if set, is called for each entry that a group has moved to its dead-letter stream or
	// abandoned, unless the entry had already left its own stream.
	GivenUp func(GivenUp)
	// Stalled, if set, is called each time a dead letter or delayed entry of the stream cannot
	// be appended. The entry is kept and tried again.
	Stalled func(stream string, reason error)
	// IndexHindered, if set, is called when there is no room for an expiry marker, or to build an
	// index that a setting needs.
	IndexHindered func(stream string, reason error)
	// Blocked, if set, reports whether a consumer is waiting for entries right now. Such a
	// consumer does not expire.
	Blocked func(stream, group, consumer string) bool
}

// Engine holds all streams and values. It and its transactions are for one goroutine at a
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
	indexes    indexes
	totals     Totals
	unreported map[uint64]*stream // those with counts for ReportTrimmedUnread
	refusing   string             // why appends are refused, if they are

	values                values
	deadLetters           map[string]int // how many groups have each dead-letter stream
	deadLettersChanged    uint64         // the last batch that changed that
	configuredDeadLetters map[string]bool

	blocks   block.Store
	unsaved  map[uint64]*stream   // changed since the last checkpoint
	sections *checkpoint.Sections // of the next checkpoint, so far
	saver    *saver               // set between PlanAhead and the end of Plan

	open         uint64 // the index of batch
	batch        []byte
	awaited      bool   // some result depends on batch
	namesChanged uint64 // the last batch that made, renamed or removed a stream
	wakeReaders  bool   // report the effect being applied as ChangedGroup
	at           effectTarget
	in           wire.Reader
	ids          []sorted.Key     // scratch
	matched      []*subjectFilter // scratch
}

// New returns an empty Engine.
func New(opts Options) *Engine {
	return &Engine{
		opts:        opts,
		streams:     map[string]*stream{},
		hidden:      map[string]*stream{},
		byNumber:    map[uint64]*stream{},
		declared:    map[string][]DeclaredGroup{},
		open:        1,
		indexes:     indexes{all: map[*subjectIndex]struct{}{}},
		deadLetters: map[string]int{},
		retention:   map[string]*Retention{},
		unsaved:     map[uint64]*stream{},
		unreported:  map[uint64]*stream{},
		sections:    new(checkpoint.Sections),
		states:      states{values: map[string]string{}, unsaved: map[string]struct{}{}},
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

// largeBatch is the size beyond which a batch's memory is never reused. So a block can share it.
const largeBatch = 4 << 20

// mayKeep reports whether the rest of the effect that is being applied may be kept in place of a copy. That is so if
// it ends the open batch, and takes most of the memory of a large one.
func (e *Engine) mayKeep(rest []byte) bool {
	return len(rest) > max(largeBatch, cap(e.batch)/4*3) && len(e.batch) > 0 && &rest[len(rest)-1] == &e.batch[len(e.batch)-1]
}

// Open returns the size of the open batch, and whether any result depends on it. If none does,
// the batch holds only minor changes, such as when a consumer was last seen, and need not be
// written until more arrives.
func (e *Engine) Open() (size int, awaited bool) { return len(e.batch), e.awaited }

// Seal returns the open batch and its index, and starts the next batch. The next batch reuses
// the memory of spare, which may be nil, unless that is large. The caller must not change a batch.
func (e *Engine) Seal(spare []byte) (index uint64, batch []byte) {
	index, batch = e.open, e.batch
	e.batch = spare[:0]
	if cap(spare) > largeBatch {
		e.batch = nil
	}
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
