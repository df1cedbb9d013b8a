package core

import (
	"cmp"
	"errors"
	"iter"
	"strconv"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// The reasons that a dead letter gives, unless Term or GiveUp was given one.
const (
	reasonMaxDeliveries = "max_deliveries"
	reasonTerm          = "term"
	reasonOperator      = "operator"
	reasonFatal         = "fatal"
	reasonTrimmed       = "trimmed"
	reasonDeleted       = "deleted"
)

// maxDeadLetterBytes is roughly the most bytes of dead letters that one operation appends. The
// next Tick appends the rest.
const maxDeadLetterBytes = 16 << 20

// originNames are the names of a dead letter's last fields.
var originNames = [...]string{"_origin_stream", "_origin_group", "_origin_id", "_deliveries", "_reason"}

// Origin says where a dead letter came from.
type Origin struct {
	Stream, Group string
	ID            ID
	Deliveries    int64
	// Reason is "max_deliveries", "fatal", "term", "operator", "trimmed", "deleted", or what Term or GiveUp was given.
	Reason string
}

// GivenUp is an entry that a group will not deliver again.
type GivenUp struct {
	// Origin has an empty Reason if the entry is Exhausted.
	Origin
	Ordinal uint64
	Subject string
	// Exhausted says that it has used up its deliveries. Otherwise a worker or an operator gave it up.
	Exhausted bool
}

// Fields yields the names and values with which a dead letter ends.
func (o Origin) Fields() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		values := [...]string{o.Stream, o.Group, o.ID.String(), strconv.FormatInt(o.Deliveries, 10), o.Reason}
		for i := 0; i < len(values) && yield(originNames[i], values[i]); i++ {
		}
	}
}

// DeadLetter splits a dead letter into the original entry and its Origin. The returned entry
// keeps the dead letter's ID and ordinal. DeadLetter returns e and false if e is not a dead
// letter, or if it has only an Origin because the original had been removed.
func (e Entry) DeadLetter() (original Entry, _ Origin, ok bool) {
	r := wire.Reader{Rest: e.fields}
	own := int(r.Number()) - len(originNames)
	if own < 1 {
		return e, Origin{}, false
	}
	start := r.Rest
	for range own {
		r.Skip("bb")
	}
	fields := start[:len(start)-len(r.Rest)]
	var values [len(originNames)][]byte
	for i, name := range originNames {
		if string(r.Bytes()) != name {
			return e, Origin{}, false
		}
		values[i] = r.Bytes()
	}
	id, badID := ParseID(string(values[2]))
	deliveries, badCount := strconv.ParseInt(string(values[3]), 10, 64)
	if badID != nil || badCount != nil || id == (ID{}) {
		return e, Origin{}, false
	}
	e.fields = append(wire.AppendNumbers(make([]byte, 0, 3+len(fields)), uint64(own)), fields...)
	return e, Origin{string(values[0]), string(values[1]), id, deliveries, string(values[4])}, true
}

// giveUp marks a pending entry as given up. moveToDeadLetter deals with it afterwards. An
// empty reason selects the default: see deadLetterFields.
func (tx *Tx) giveUp(g *group, id sorted.Key, reason string) {
	tx.inGroup(g).doNamed(giveUp, reason, id.Ms, id.Seq)
}

func (tx *Tx) giveUpAll(g *group, exhausted []sorted.Key) {
	for _, id := range exhausted {
		tx.giveUp(g, id, "")
	}
}

// errOnlyCopy refuses to abandon a redriven entry, because the group may hold its only copy.
var errOnlyCopy = errors.New("the group has no dead_letter, and the entry was redriven to it; set one or acknowledge the entry")

// moveToDeadLetter appends a given-up entry to the dead-letter stream and settles it. If the
// group has no dead-letter stream, it abandons the entry instead. entry must come from fetch.
// After an error the entry is unchanged.
func (tx *Tx) moveToDeadLetter(g *group, entry block.Entry) error {
	s, target := g.stream, g.policy.DeadLetter
	switch {
	case target != "":
		if _, err := tx.append(target, g.deadLetterFields(entry), &AppendOptions{}); err != nil {
			return err
		}
		tx.count(g, GroupTotals{DeadLettered: 1})
		tx.unabandon(g, entry.Ordinal)
	case entry.Ordinal > redrivenBit:
		return errOnlyCopy
	case entry.Ordinal != 0:
		tx.abandon(g, entry.Ordinal)
	}
	if record := g.pending.Get(entry.ID); tx.e.opts.GivenUp != nil && record != nil && entry.Ordinal != 0 {
		origin := Origin{s.name, g.name, ID(entry.ID), record.Count, g.pending.Reason(entry.ID)}
		tx.e.opts.GivenUp(GivenUp{origin, entry.Ordinal, subjectOf(s.name, entry.Fields), origin.Reason == ""})
	}
	if tx.settleOne(g, entry.ID); entry.Ordinal > redrivenBit {
		tx.planAckedSweep(s)
	} else if s.entries.Has(entry.Ordinal) {
		tx.dropAcked(s, []block.Entry{entry})
	}
	return nil
}

// deadLetterFields returns the fields of a given-up entry, followed by its Origin. If the
// entry has left its stream, only the Origin is returned. Unless giveUp had a reason, the
// reason is "trimmed" or "deleted" for such an entry, and "max_deliveries" for any other.
func (g *group) deadLetterFields(entry block.Entry) [][]byte {
	s, id, reason := g.stream, ID(entry.ID), reasonMaxDeliveries
	record := g.pending.Get(entry.ID)
	if entry.Ordinal == 0 && !record.Deleted && (record.Removed || s.maxDeleted.Less(id)) {
		reason = reasonTrimmed
	} else if entry.Ordinal == 0 {
		reason = reasonDeleted
	}
	fields := entryOf(entry).flat()
	origin := Origin{s.name, g.name, id, record.Count, cmp.Or(g.pending.Reason(entry.ID), reason)}
	for name, value := range origin.Fields() {
		fields = append(fields, []byte(name), []byte(value))
	}
	return fields
}

// moveNextToDeadLetter moves the group's next given-up entry. The group's timer calls it
// through drain.
func (tx *Tx) moveNextToDeadLetter(g *group) (more bool, _ error) {
	if !tx.exists(g) {
		return false, nil
	}
	id, ok := g.pending.NextGivenUp(g.deadLetters.start(tx.now))
	if g.deadLetters.current = id; !ok {
		return false, nil
	}
	entries, err := tx.fetch(g, []sorted.Key{id}, 0)
	if err != nil {
		return false, err
	}
	return true, tx.moveToDeadLetter(g, entries[0])
}
