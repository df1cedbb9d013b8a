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

// These numbers are stored: add to them, and never change one.
const (
	makeStream   kind = 1  // number, name
	useStream    kind = 2  // number
	dropStream   kind = 3  //
	renameStream kind = 4  // name
	setExpiry    kind = 5  // time, or 0
	appendEntry  kind = 6  // id, fields
	deleteEntry  kind = 7  // ordinal, id, bytes
	trimEntries  kind = 8  // first ordinal, last ordinal, last id, bytes
	setLastID    kind = 9  // id, entries added, greatest deleted id, id of the last live entry
	setRecording kind = 10 // seconds, records per producer
	addRecord    kind = 11 // producer, digest
	addDuplicate kind = 12 //
	dropRecords  kind = 13 // through this ms
	delayEntry   kind = 14 // time, fields
	dropDelayed  kind = 15 // time, ordinal
	recordTicket kind = 16 // the present time, its time, ordinal, producer, digest
	setRetention kind = 17 // a Retention as bytes, or none
	makeHidden   kind = 18 // number, name
	setSubjects  kind = 19 // names as bytes, or none

	makeGroup     kind = 20 // number, name
	useGroup      kind = 21 // number
	dropGroup     kind = 22 //
	setCursor     kind = 23 // id, ordinal after it or 0, entries read
	advanceCursor kind = 24 // the same
	holdEntries   kind = 25 // first ordinal, last ordinal
	settle        kind = 26 // ids
	settleThrough kind = 27 // id
	release       kind = 28 // id, delivery count
	makeDue       kind = 29 // id
	setPolicy     kind = 30 // a Policy as bytes, or none
	postpone      kind = 31 // id, state, time
	giveUp        kind = 32 // id, reason
	keyEntry      kind = 33 // id, key
	unhold        kind = 34 // ordinal
	redrive       kind = 35 // id, fields
	setFilter     kind = 36 // names as bytes, or none
	setSkipped    kind = 37 // through this id
	abandon       kind = 38 // ordinal
	unabandon     kind = 39 // ordinal

	makeConsumer      kind = 40 // number, time, name
	useConsumer       kind = 41 // number
	dropConsumer      kind = 42 //
	seeConsumer       kind = 43 // time
	deliver           kind = 44 // time, ids
	assign            kind = 45 // id, delivery time, delivery count, active time
	joinPush          kind = 46 // 1 if transient
	leavePush         kind = 47 //
	uncountDeliveries kind = 48 //

	markRemoved   kind = 50 // ids
	countUnread   kind = 51 // entries
	arrive        kind = 52 // first ordinal or 0 for the next, time
	setRecordTime kind = 53 // seconds
	markDeleted   kind = 54 // ids
	countBehind   kind = 55 // first ordinal, lowest id, entries

	setState   kind = 60 // key, value
	dropState  kind = 61 // key
	noteStream kind = 62 // key, value
	noteGroup  kind = 63 // key, value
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

var effects = [256]struct {
	scope  scope
	change Change
	shape  string // of its values, as wire.Reader.Skip takes it
	apply  func(*Engine, *wire.Reader)
}{
	makeStream:   {anywhere, ChangedStream, "nb", (*Engine).makeStream},
	useStream:    {anywhere, noChange, "n", (*Engine).useStream},
	dropStream:   {inStream, ChangedStream, "", (*Engine).dropStream},
	renameStream: {inStream, ChangedStream, "b", (*Engine).renameStream},
	setExpiry:    {inStream, ChangedStream, "n", (*Engine).setExpiry},
	appendEntry:  {inStream, ChangedStream, "nnb", (*Engine).appendEntry},
	deleteEntry:  {inStream, ChangedStream, "nnnn", (*Engine).deleteEntry},
	trimEntries:  {inStream, ChangedStream, "nnnnn", (*Engine).trimEntries},
	setLastID:    {inStream, ChangedPending, "nnnnnnn", (*Engine).setLastID},
	setRecording: {inStream, ChangedPending, "nn", (*Engine).setRecording},
	addRecord:    {inStream, ChangedPending, "bb", (*Engine).addRecord},
	addDuplicate: {inStream, ChangedPending, "", (*Engine).addDuplicate},
	dropRecords:  {inStream, ChangedPending, "n", (*Engine).dropRecords},
	delayEntry:   {inStream, ChangedPending, "nb", (*Engine).delayEntry},
	dropDelayed:  {inStream, ChangedPending, "nn", (*Engine).dropDelayed},
	recordTicket: {inStream, ChangedPending, "nnnbb", (*Engine).recordTicket},
	setRetention: {inStream, ChangedPending, "b", (*Engine).setRetention},
	makeHidden:   {anywhere, ChangedStream, "nb", (*Engine).makeHidden},
	setSubjects:  {inStream, ChangedPending, "b", (*Engine).setSubjects},

	makeGroup:     {inStream, ChangedGroup, "nb", (*Engine).makeGroup},
	useGroup:      {inStream, noChange, "n", (*Engine).useGroup},
	dropGroup:     {inGroup, ChangedGroup, "", (*Engine).dropGroup},
	setCursor:     {inGroup, ChangedGroup, "nnnn", (*Engine).setCursor},
	advanceCursor: {inGroup, ChangedPending, "nnnn", (*Engine).advanceCursor},
	holdEntries:   {inGroup, ChangedPending, "nn", (*Engine).holdEntries},
	settle:        {inGroup, ChangedPending, "i", (*Engine).settle},
	settleThrough: {inGroup, ChangedPending, "nn", (*Engine).settleThrough},
	release:       {inGroup, ChangedPending, "nnn", (*Engine).release},
	makeDue:       {inGroup, ChangedGroup, "nn", (*Engine).makeDue},
	setPolicy:     {inGroup, ChangedGroup, "b", (*Engine).setPolicy},
	postpone:      {inGroup, ChangedPending, "nnnn", (*Engine).postpone},
	giveUp:        {inGroup, ChangedPending, "nnb", (*Engine).giveUp},
	keyEntry:      {inGroup, ChangedPending, "nnn", (*Engine).keyEntry},
	unhold:        {inGroup, ChangedPending, "n", (*Engine).unhold},
	redrive:       {inGroup, ChangedGroup, "nnb", (*Engine).redrive},
	setFilter:     {inGroup, ChangedGroup, "b", (*Engine).setFilter},
	setSkipped:    {inGroup, ChangedPending, "nn", (*Engine).setSkipped},
	abandon:       {inGroup, ChangedPending, "n", (*Engine).abandon},
	unabandon:     {inGroup, ChangedPending, "n", (*Engine).unabandon},

	makeConsumer:      {inGroup, ChangedPending, "nnb", (*Engine).makeConsumer},
	useConsumer:       {inGroup, noChange, "n", (*Engine).useConsumer},
	dropConsumer:      {inConsumer, ChangedPending, "", (*Engine).dropConsumer},
	seeConsumer:       {inConsumer, noChange, "n", (*Engine).seeConsumer},
	deliver:           {inConsumer, ChangedPending, "ni", (*Engine).deliver},
	assign:            {inConsumer, ChangedPending, "nnnnn", (*Engine).assign},
	joinPush:          {inConsumer, ChangedPending, "n", (*Engine).joinPush},
	leavePush:         {inConsumer, ChangedGroup, "", (*Engine).leavePush},
	uncountDeliveries: {inConsumer, ChangedGroup, "", (*Engine).uncountDeliveries},

	markRemoved:   {inGroup, ChangedPending, "i", (*Engine).markRemoved},
	countUnread:   {inGroup, ChangedPending, "n", (*Engine).countUnread},
	arrive:        {inStream, ChangedPending, "nn", (*Engine).arrive},
	setRecordTime: {inStream, ChangedPending, "n", (*Engine).setRecordTime},
	markDeleted:   {inGroup, ChangedPending, "i", (*Engine).markDeleted},
	countBehind:   {inStream, ChangedPending, "nnnn", (*Engine).countBehind},

	setState:   {anywhere, noChange, "bb", (*Engine).setState},
	dropState:  {anywhere, noChange, "b", (*Engine).dropState},
	noteStream: {inStream, ChangedPending, "bb", (*Engine).noteStream},
	noteGroup:  {inGroup, ChangedPending, "bb", (*Engine).noteGroup},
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
		if g.unsaved = true; g.policy != noPolicy {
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
	before, hidden := "", k == makeHidden
	if effect.scope != anywhere {
		before, hidden = e.at.stream.name, e.at.stream.hidden
	}
	if e.wakeReaders = false; !e.applyNext() {
		panic("core: an operation made an effect that does not apply")
	}
	if s := e.at.stream; s != nil && s.importing {
		wakeReaders := e.wakeReaders
		tx.endImportOnUse(k)
		e.wakeReaders = wakeReaders
	}
	if effect.change == noChange {
		return
	}
	tx.dependOn(e.open)
	if e.opts.Changed == nil || hidden {
		return
	}
	if e.wakeReaders {
		e.opts.Changed(before, ChangedGroup)
	} else if effect.scope != anywhere {
		e.opts.Changed(before, effect.change)
	}
	if s := e.at.stream; s != nil && (effect.scope == anywhere || s.name != before) {
		e.opts.Changed(s.name, effect.change)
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
