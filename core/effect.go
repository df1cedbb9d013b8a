package core

// A batch is a sequence of effects. An effect is one byte for its kind, followed by its values
// in the encoding of package wire. An id is two numbers.
//
//	| kind | value | value | ... | kind | ...
//
// Most effects act on the current stream, group or consumer. At the start of a batch there is
// none; the make and use effects select one. docs/effects.md has the same table for readers of
// a log.

import "github.com/weirmq/weir/core/internal/wire"

type kind byte

// Each row defines one effect, and its comment names the effect's values. The numbers are
// stored: add to them, and never change one.
var (
	makeStream   = define(1, anywhere, ChangedStream, "nb", (*Engine).makeStream)        // number, name
	useStream    = define(2, anywhere, noChange, "n", (*Engine).useStream)               // number
	dropStream   = define(3, inStream, ChangedStream, "", (*Engine).dropStream)          // no values
	renameStream = define(4, inStream, ChangedStream, "b", (*Engine).renameStream)       // name
	setExpiry    = define(5, inStream, ChangedStream, "n", (*Engine).setExpiry)          // time, or 0
	appendEntry  = define(6, inStream, ChangedStream, "nnb", (*Engine).appendEntry)      // id, fields
	deleteEntry  = define(7, inStream, ChangedStream, "nnnn", (*Engine).deleteEntry)     // ordinal, id, bytes
	trimEntries  = define(8, inStream, ChangedStream, "nnnnn", (*Engine).trimEntries)    // first ordinal, last ordinal, last id, bytes
	setLastID    = define(9, inStream, ChangedPending, "nnnnnnn", (*Engine).setLastID)   // id, entries added, greatest deleted id, id of the last live entry
	setRecording = define(10, inStream, ChangedPending, "nn", (*Engine).setRecording)    // seconds, records per producer
	addRecord    = define(11, inStream, ChangedPending, "bb", (*Engine).addRecord)       // producer, digest
	addDuplicate = define(12, inStream, ChangedPending, "", (*Engine).addDuplicate)      // no values
	dropRecords  = define(13, inStream, ChangedPending, "n", (*Engine).dropRecords)      // through this ms
	delayEntry   = define(14, inStream, ChangedPending, "nb", (*Engine).delayEntry)      // time, fields
	dropDelayed  = define(15, inStream, ChangedPending, "nn", (*Engine).dropDelayed)     // time, ordinal
	recordTicket = define(16, inStream, ChangedPending, "nnnbb", (*Engine).recordTicket) // the present time, its time, ordinal, producer, digest
	setRetention = define(17, inStream, ChangedPending, "b", (*Engine).setRetention)     // a Retention as bytes, or none
	makeHidden   = define(18, anywhere, ChangedStream, "nb", (*Engine).makeHidden)       // number, name
	setSubjects  = define(19, inStream, ChangedPending, "b", (*Engine).setSubjects)      // names as bytes, or none

	makeGroup     = define(20, inStream, ChangedGroup, "nb", (*Engine).makeGroup)        // number, name
	useGroup      = define(21, inStream, noChange, "n", (*Engine).useGroup)              // number
	dropGroup     = define(22, inGroup, ChangedGroup, "", (*Engine).dropGroup)           // no values
	setCursor     = define(23, inGroup, ChangedGroup, "nnnn", (*Engine).setCursor)       // id, ordinal after it or 0, entries read
	advanceCursor = define(24, inGroup, ChangedPending, "nnnn", (*Engine).advanceCursor) // the same
	holdEntries   = define(25, inGroup, ChangedPending, "nn", (*Engine).holdEntries)     // first ordinal, last ordinal
	settle        = define(26, inGroup, ChangedPending, "i", (*Engine).settle)           // ids
	settleThrough = define(27, inGroup, ChangedPending, "nn", (*Engine).settleThrough)   // id
	release       = define(28, inGroup, ChangedPending, "nnn", (*Engine).release)        // id, delivery count
	makeDue       = define(29, inGroup, ChangedGroup, "nn", (*Engine).makeDue)           // id
	setPolicy     = define(30, inGroup, ChangedGroup, "b", (*Engine).setPolicy)          // a Policy as bytes, or none
	postpone      = define(31, inGroup, ChangedPending, "nnnn", (*Engine).postpone)      // id, state, time
	giveUp        = define(32, inGroup, ChangedPending, "nnb", (*Engine).giveUp)         // id, reason
	keyEntry      = define(33, inGroup, ChangedPending, "nnn", (*Engine).keyEntry)       // id, key
	unhold        = define(34, inGroup, ChangedPending, "n", (*Engine).unhold)           // ordinal
	redrive       = define(35, inGroup, ChangedGroup, "nnb", (*Engine).redrive)          // id, fields
	setFilter     = define(36, inGroup, ChangedGroup, "b", (*Engine).setFilter)          // names as bytes, or none
	setSkipped    = define(37, inGroup, ChangedPending, "nn", (*Engine).setSkipped)      // through this id
	abandon       = define(38, inGroup, ChangedPending, "n", (*Engine).abandon)          // ordinal
	unabandon     = define(39, inGroup, ChangedPending, "n", (*Engine).unabandon)        // ordinal

	makeConsumer      = define(40, inGroup, ChangedPending, "nnb", (*Engine).makeConsumer)    // number, time, name
	useConsumer       = define(41, inGroup, noChange, "n", (*Engine).useConsumer)             // number
	dropConsumer      = define(42, inConsumer, ChangedPending, "", (*Engine).dropConsumer)    // no values
	seeConsumer       = define(43, inConsumer, noChange, "n", (*Engine).seeConsumer)          // time
	deliver           = define(44, inConsumer, ChangedPending, "ni", (*Engine).deliver)       // time, ids
	assign            = define(45, inConsumer, ChangedPending, "nnnnn", (*Engine).assign)     // id, delivery time, delivery count, active time
	joinPush          = define(46, inConsumer, ChangedPending, "n", (*Engine).joinPush)       // 1 if transient
	leavePush         = define(47, inConsumer, ChangedGroup, "", (*Engine).leavePush)         // no values
	uncountDeliveries = define(48, inConsumer, ChangedGroup, "", (*Engine).uncountDeliveries) // no values

	sealStream      = define(49, inStream, ChangedPending, "", (*Engine).sealStream)       // no values
	setFirstOrdinal = define(59, inStream, ChangedPending, "n", (*Engine).setFirstOrdinal) // ordinal

	markRemoved   = define(50, inGroup, ChangedPending, "i", (*Engine).markRemoved)     // ids
	countUnread   = define(51, inGroup, ChangedPending, "n", (*Engine).countUnread)     // entries
	arrive        = define(52, inStream, ChangedPending, "nn", (*Engine).arrive)        // first ordinal or 0 for the next, time
	setRecordTime = define(53, inStream, ChangedPending, "n", (*Engine).setRecordTime)  // seconds
	markDeleted   = define(54, inGroup, ChangedPending, "i", (*Engine).markDeleted)     // ids
	countBehind   = define(55, inStream, ChangedPending, "nnnn", (*Engine).countBehind) // first ordinal, lowest id, entries
	setPaused     = define(56, inGroup, ChangedGroup, "n", (*Engine).setPaused)         // 0, 1 if paused, or the time until which it is
	clearPending  = define(57, inGroup, ChangedGroup, "", (*Engine).clearPending)
	rewindCursor  = define(58, inGroup, ChangedGroup, "nnnn", (*Engine).rewindCursor) // as setCursor

	setState   = define(60, anywhere, noChange, "bb", (*Engine).setState)         // key, value
	dropState  = define(61, anywhere, noChange, "b", (*Engine).dropState)         // key
	noteStream = define(62, inStream, ChangedPending, "bb", (*Engine).noteStream) // key, value
	noteGroup  = define(63, inGroup, ChangedPending, "bb", (*Engine).noteGroup)   // key, value

	makeIndex    = define(64, inStream, noChange, "", (*Engine).makeIndex)           // no values
	indexEntries = define(65, inStream, noChange, "nb", (*Engine).indexEntries)      // the ordinal after them, records as bytes
	dropIndex    = define(66, inStream, noChange, "", (*Engine).dropIndex)           // no values
	setLifetime  = define(67, inStream, ChangedPending, "nn", (*Engine).setLifetime) // flags, time or 0
	setMarker    = define(68, inStream, ChangedPending, "nb", (*Engine).setMarker)   // TTL or 0, fields
	addRollup    = define(69, inStream, ChangedPending, "nb", (*Engine).addRollup)   // ordinal, subject
	endRollup    = define(70, inStream, ChangedPending, "", (*Engine).endRollup)     // no values
	holdSet      = define(71, inGroup, ChangedGroup, "b", (*Engine).holdSet)         // ordinals as bytes
)

// effectTarget is the current stream, group and consumer of a batch.
type effectTarget struct {
	stream   *stream
	group    *group
	consumer *consumer
}

// scope says which part of the effectTarget an effect needs.
type scope uint8

const (
	anywhere scope = iota
	inStream
	inGroup
	inConsumer
)

func (p *effectTarget) has(s scope) bool {
	return s == anywhere || s == inStream && p.stream != nil || s == inGroup && p.group != nil || p.consumer != nil
}

// noChange is the Change of an effect that wakes no reader and does not itself require a sync.
const noChange Change = 0

type effect struct {
	scope  scope
	change Change
	shape  string // of its values, as wire.Reader.Skip takes it
	apply  func(*Engine, *wire.Reader)
}

// effects is indexed by kind. Only define writes to it.
var effects [256]effect

func define(k kind, s scope, change Change, shape string, apply func(*Engine, *wire.Reader)) kind {
	if effects[k].apply != nil {
		panic("core: two effects have the same number")
	}
	effects[k] = effect{s, change, shape, apply}
	return k
}

// applyNext applies the effect at the front of e.in, and reports whether it was
// well formed. It is the only way that state changes, live or in replay.
func (e *Engine) applyNext() bool {
	effect := &effects[e.in.Rest[0]]
	e.in.Rest = e.in.Rest[1:]
	if effect.apply == nil || !e.at.has(effect.scope) {
		return false
	}
	effect.apply(e, &e.in)
	if s := e.at.stream; s != nil && effect.change != noChange {
		s.changed = e.open
	}
	if e.at.stream != nil {
		e.markUnsaved(e.at.stream)
	}
	if g := e.at.group; g != nil {
		g.unsaved = true
		g.needsChanged()
		if g.policy != noPolicy {
			e.reschedule(g)
		}
	}
	if e.at.consumer != nil {
		e.at.consumer.unsaved = true
	}
	return !e.in.Bad
}

// start returns the open batch with the beginning of an effect added. The
// caller appends the rest and passes it to emit.
func (tx *Tx) start(k kind, numbers ...uint64) []byte {
	return wire.AppendNumbers(append(tx.e.batch, byte(k)), numbers...)
}

// emit adds the effect that start began to the open batch, and applies it.
func (tx *Tx) emit(batch []byte) {
	e := tx.e
	if tx.dryRunning {
		panic(dryRunEnd{})
	}
	if err := tx.pager.Err(); err != nil {
		panic("core: a change was decided without its blocks: " + err.Error())
	}
	tx.Isolate()
	e.in = wire.Reader{Rest: batch[len(e.batch):]}
	e.batch = batch
	k := kind(e.in.Rest[0])
	effect := &effects[k]
	oldName, hidden := "", k == makeHidden
	if effect.scope != anywhere {
		oldName, hidden = e.at.stream.name, e.at.stream.hidden
	}
	before := e.at
	e.wakeReaders = false
	if !e.applyNext() {
		panic("core: an operation made an effect that does not apply")
	}
	if effect.change != noChange {
		if tx.dependOn(e.open); !hidden {
			e.report(k, before, oldName)
		}
	}
	if s := e.at.stream; s != nil && s.importing {
		tx.endImportOnUse(k)
	}
}

// do emits an effect that has only numbers.
func (tx *Tx) do(k kind, numbers ...uint64) { tx.emit(tx.start(k, numbers...)) }

// doNamed emits an effect that has numbers and then a name.
func (tx *Tx) doNamed(k kind, name string, numbers ...uint64) {
	tx.emit(wire.AppendBytes(tx.start(k, numbers...), name))
}

// in makes s the current stream.
func (tx *Tx) in(s *stream) *Tx {
	if tx.e.at.stream != s {
		tx.do(useStream, s.number)
	}
	return tx
}

// inGroup makes g the current group.
func (tx *Tx) inGroup(g *group) *Tx {
	if tx.e.at.group != g {
		tx.in(g.stream).do(useGroup, g.number)
	}
	return tx
}

// as makes c the current consumer.
func (tx *Tx) as(c *consumer) *Tx {
	if tx.e.at.consumer != c {
		tx.inGroup(c.group).do(useConsumer, uint64(c.owner))
	}
	return tx
}
