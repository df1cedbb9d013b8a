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

// The reasons that a dead letter gives, unless Term was given one.
const (
	reasonSpent   = "max_deliveries"
	reasonTerm    = "term"
	reasonFatal   = "fatal"
	reasonTrimmed = "trimmed"
	reasonDeleted = "deleted"
)

// buriedAtOnce is about the most bytes of dead letters that an operation appends
// itself. Any others follow at the next Tick.
const buriedAtOnce = 16 << 20

// originNames are the names of a dead letter's last fields.
var originNames = [...]string{"_origin_stream", "_origin_group", "_origin_id", "_deliveries", "_reason"}

// Origin says where a dead letter came from.
type Origin struct {
	Stream, Group string
	ID            ID
	Deliveries    int64
	// Reason is "max_deliveries", "fatal", "term", "trimmed", "deleted", or what Term was given.
	Reason string
}

// Fields yields the names and values with which a dead letter ends.
func (o Origin) Fields() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		values := [...]string{o.Stream, o.Group, o.ID.String(), strconv.FormatInt(o.Deliveries, 10), o.Reason}
		for i := 0; i < len(values) && yield(originNames[i], values[i]); i++ {
		}
	}
}

// DeadLetter takes a dead letter apart: into the entry as its group had it, with
// the dead letter's own ID and ordinal, and its Origin. It reports false, and
// returns e, for any other entry, and for the letter of a removed entry, which has only an Origin.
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

// doom gives up a pending entry. An empty reason is reasonSpent.
func (tx *Tx) doom(g *group, id sorted.Key, reason string) {
	tx.inGroup(g).doNamed(doom, reason, id.Ms, id.Seq)
}

func (tx *Tx) doomAll(g *group, spent []sorted.Key) {
	for _, id := range spent {
		tx.doom(g, id, "")
	}
}

// errOnlyCopy keeps a redriven entry pending, since its stream may no longer have it.
var errOnlyCopy = errors.New("the group has no dead_letter, and the entry was redriven to it; set one or acknowledge the entry")

// bury moves a doomed entry, as fetch returned it, to the dead-letter stream. Without
// one it abandons the entry. An error leaves the entry as it is.
func (tx *Tx) bury(g *group, entry block.Entry) error {
	s, target := g.stream, g.policy.DeadLetter
	switch {
	case target != "":
		if _, err := tx.append(target, g.letterOf(entry), &AppendOptions{}); err != nil {
			return err
		}
		tx.count(g, GroupTotals{DeadLettered: 1})
		tx.reclaim(g, entry.Ordinal)
	case entry.Ordinal > copyMark:
		return errOnlyCopy
	case entry.Ordinal != 0:
		tx.abandon(g, entry.Ordinal)
	}
	if tx.settleOne(g, entry.ID); entry.Ordinal > copyMark {
		tx.unneeded(s)
	} else if s.entries.Has(entry.Ordinal) {
		tx.dropAcked(s, []block.Entry{entry})
	}
	return nil
}

// letterOf returns the fields of a doomed entry's dead letter. Those of an entry that has
// left its stream are its Origin alone.
func (g *group) letterOf(entry block.Entry) [][]byte {
	s, id, reason := g.stream, ID(entry.ID), reasonSpent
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

// buryNext is a piece of an alarm.
func (tx *Tx) buryNext(g *group) (more bool, _ error) {
	if !tx.exists(g) {
		return false, nil
	}
	id, ok := g.pending.NextDoomed(g.burials.start(tx.now))
	if g.burials.inHand = id; !ok {
		return false, nil
	}
	entries, err := tx.fetch(g, []sorted.Key{id}, 0)
	if err != nil {
		return false, err
	}
	return true, tx.bury(g, entries[0])
}
