package core

// A client can change a policy or retention that came from the configuration. The group or
// stream then gets a note with the configured value. A later configuration is compared with
// that note, so that it overwrites only the keys that were edited.

import (
	"slices"

	"github.com/weirmq/weir/core/internal/wire"
)

const configuredNote = "configured"

// noteConfiguredPolicy stores the configured policy in a note if a client has replaced it, and
// otherwise removes the note.
func (tx *Tx) noteConfiguredPolicy(g *group) {
	var note []byte
	if !g.policy.configured {
		note = (&policy{Policy: *tx.e.configured[g.stream.name].policyOf(g.name)}).appendTo(nil)
	}
	if g.notes[configuredNote] != string(note) {
		tx.emit(appendNames(tx.inGroup(g).start(noteGroup), []string{configuredNote, string(note)}))
	}
}

// noteConfiguredRetention is the same for a stream's retention.
func (tx *Tx) noteConfiguredRetention(s *stream) {
	var note []byte
	if r := tx.e.retention[s.name]; r != nil && s.stored != nil {
		note = r.appendTo(nil)
	}
	if s.notes[configuredNote] != string(note) {
		tx.emit(appendNames(tx.in(s).start(noteStream), []string{configuredNote, string(note)}))
	}
}

// takeChange sets a key to its next value if that differs from the former one.
func takeChange[T comparable](key *T, former, next T) {
	if former != next {
		*key = next
	}
}

// policyUnder returns the policy that a group would have under a configuration, which may be nil.
func (g *group) policyUnder(c *configuration, keepRunTime bool) *policy {
	next := c.policyOf(g.name)
	if g.policy.configured || !keepRunTime && !next.isZero() {
		return &policy{*next, true}
	} else if !keepRunTime {
		return g.policy
	}
	p, former := g.policy.Policy, readPolicy(&wire.Reader{Rest: []byte(g.notes[configuredNote])})
	takeChange(&p.AckWait, former.AckWait, next.AckWait)
	takeChange(&p.MaxDeliveries, former.MaxDeliveries, next.MaxDeliveries)
	takeChange(&p.DeadLetter, former.DeadLetter, next.DeadLetter)
	takeChange(&p.OrderBy, former.OrderBy, next.OrderBy)
	takeChange(&p.MaxPending, former.MaxPending, next.MaxPending)
	takeChange(&p.ConsumerExpiry, former.ConsumerExpiry, next.ConsumerExpiry)
	if !slices.Equal(former.Backoff, next.Backoff) {
		p.Backoff, p.BackoffLast = next.Backoff, next.BackoffLast
	}
	return &policy{p, p.equal(next)}
}

// adoptPolicy gives a group the policy that it should have under the present configuration.
func (tx *Tx) adoptPolicy(g *group, keepRunTime bool) {
	tx.setPolicy(g, g.policyUnder(tx.e.configured[g.stream.name], keepRunTime))
	tx.noteConfiguredPolicy(g)
}

// adoptConfiguredRetention replaces the retention that a client set with the one configured
// for the stream's name, if there is one. With keepRunTime it replaces only the keys that have
// changed in the configuration.
func (tx *Tx) adoptConfiguredRetention(s *stream, keepRunTime bool) {
	var former, next Retention
	if r := tx.e.retention[s.name]; r != nil {
		next = *r
	}
	if note := s.notes[configuredNote]; note != "" {
		former = *readRetention(&wire.Reader{Rest: []byte(note)})
	}
	if s.stored != nil {
		r := *s.stored
		if keepRunTime {
			takeChange(&r.MaxAge, former.MaxAge, next.MaxAge)
			takeChange(&r.MaxBytes, former.MaxBytes, next.MaxBytes)
			takeChange(&r.MaxEntries, former.MaxEntries, next.MaxEntries)
			takeChange(&r.RefuseWhenFull, former.RefuseWhenFull, next.RefuseWhenFull)
			takeChange(&r.KeepUnacked, former.KeepUnacked, next.KeepUnacked)
			takeChange(&r.DropAcked, former.DropAcked, next.DropAcked)
			takeChange(&r.MaxPerSubject, former.MaxPerSubject, next.MaxPerSubject)
			takeChange(&r.RefusePerSubject, former.RefusePerSubject, next.RefusePerSubject)
			r.RefusePerSubject = r.RefusePerSubject && r.MaxPerSubject != 0
			r.RefuseWhenFull = r.RefuseWhenFull && r.MaxBytes|r.MaxEntries != 0
		} else if next != (Retention{}) {
			r = next
		}
		if r == next && next != (Retention{}) {
			tx.in(s).doNamed(setRetention, "")
		} else if r != *s.stored {
			tx.emit(wire.AppendBytes(tx.in(s).start(setRetention), r.appendTo(nil)))
		}
	}
	tx.noteConfiguredRetention(s)
	tx.e.refreshRetention(s)
}
