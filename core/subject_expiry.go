package core

// A stream's index removes the entries whose TTLs have passed. It also takes over Retention.MaxAge while that cannot
// simply drop the front of the stream, because some entries are exempt or leave markers.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/subjectindex"
	"github.com/weirmq/weir/core/internal/wire"
)

// expiryMarker is what SetExpiryMarker gave a stream. Its ttl is 0 if there is none.
type expiryMarker struct {
	ttl    int64
	fields []byte // as an entry's are encoded
}

// SetExpiryMarker makes a stream tell its readers when a subject expires. When MaxAge or a TTL removes a subject's
// last entry, a marker replaces it: an entry on that subject with these fields, which expires after ttl and leaves no
// marker. The subject takes the place of any in the fields. A ttl of 0 turns markers off.
func (tx *Tx) SetExpiryMarker(stream string, fields [][]byte, ttl int64) error {
	s := tx.find(stream)
	switch {
	case s == nil:
		return tx.noStream(stream)
	case ttl < 0:
		return refusal{ErrInvalid, "a marker's TTL cannot be negative"}
	case ttl > 0:
		if err := tx.e.CheckEntry(fields); err != nil {
			return err
		}
		tx.startIndex(s)
	case tx.ExpiryMarkerTTL(stream) == 0:
		return nil
	default:
		fields = nil
	}
	tx.emit(wire.AppendFields(tx.in(s).start(setMarker, uint64(ttl)), fields))
	return nil
}

// ExpiryMarkerTTL returns the ttl that SetExpiryMarker gave a stream, or 0.
func (tx *Tx) ExpiryMarkerTTL(stream string) int64 {
	if s := tx.find(stream); s != nil && s.bySubject != nil {
		return s.bySubject.marker.ttl
	}
	return 0
}

func (e *Engine) setMarker(r *wire.Reader) {
	if x := e.at.stream.bySubject; x != nil {
		x.marker = expiryMarker{r.Int(), slices.Clone(r.Bytes())}
	} else {
		r.Fail()
	}
}

// on returns the fields of a marker on a subject.
func (m *expiryMarker) on(subject string) [][]byte {
	fields := [][]byte{[]byte(SubjectField), []byte(subject)}
	for name, value := range (Entry{fields: m.fields}).Fields() {
		if string(name) != SubjectField {
			fields = append(fields, name, value)
		}
	}
	return fields
}

// setLifetime gives the entry that has just been appended its TTL.
func (tx *Tx) setLifetime(s *stream, life Lifetime) {
	var flags subjectindex.Flags
	var expiry int64
	if life.NoMarker {
		flags = subjectindex.NoMarker
	}
	switch {
	case life.TTL < 0:
		flags |= subjectindex.Ageless
	case life.TTL > 0 && s.maxPerSubject() != 1:
		life.TTL = max(life.TTL, s.bySubject.marker.ttl) // or a reader could miss that an older entry has become the last
		fallthrough
	case life.TTL > 0:
		expiry = later(uint64(tx.now), life.TTL)
	case flags == 0 || s.completeIndex() == nil: // NoMarker alone is not worth an index
		return
	}
	tx.in(s).do(setLifetime, uint64(flags), uint64(expiry))
}

func (e *Engine) setLifetime(r *wire.Reader) {
	s, flags, expiry := e.at.stream, subjectindex.Flags(r.Number()), r.Int()
	x := s.completeIndex()
	if x == nil || !x.SetLifetime(s.entries.Next()-1, flags, expiry) {
		r.Fail()
		return
	}
	e.indexChanged(x)
	e.reschedule(x)
}

// agesByIndex reports whether the stream's index carries out MaxAge.
func (s *stream) agesByIndex() bool {
	return s.bySubject != nil && (s.bySubject.marker.ttl > 0 || s.bySubject.Ageless() > 0)
}

// findAged puts the next entries that exceed MaxAge in x.expired.
func (tx *Tx) findAged(x *subjectIndex) error {
	end := tx.agedEnd(x.stream, x.stream.effectiveRetention().MaxAge)
	if err := tx.blocksErr(); err != nil {
		return err
	}
	looks := partItems
	x.aging, x.expiredByAge = false, true
	for e := range x.From(x.agedTo) {
		if x.aging = looks == 0; x.aging || e.Ordinal >= end {
			break
		} else if x.agedTo, looks = e.Ordinal+1, looks-1; e.Flags&subjectindex.Ageless == 0 {
			x.expired = append(x.expired, e.Ordinal)
		}
	}
	return nil
}

// expireNext removes the first entry of x.expired, unless KeepUnacked protects it.
func (tx *Tx) expireNext(x *subjectIndex) error {
	s := x.stream
	e, ok := x.Get(x.expired[0])
	if !ok {
		x.expired = x.expired[1:]
		return nil
	}
	plan := tx.planRemoval(s, []block.Entry{x.entry(e.Ordinal)})
	if err := tx.blocksErr(); err != nil {
		return err
	}
	switch {
	case plan.unacked > 0 && s.keepsUnacked():
		if x.expiredByAge { // as for any stream, the entries after it stay too
			x.aging, x.agedTo, x.expired = false, e.Ordinal, x.expired[:1]
		}
	case x.marker.ttl > 0 && e.Subject.Len() == 1 && e.Flags&subjectindex.NoMarker == 0:
		_, err := tx.append(s.name, x.marker.on(e.Subject.Name()), &AppendOptions{Lifetime: Lifetime{RollupSubject, x.marker.ttl, true}, marker: true})
		if err == nil || tx.pager.Err() != nil {
			return err
		} else if tx.e.opts.IndexHindered != nil {
			tx.e.opts.IndexHindered(s.name, fmt.Errorf("subject %.200q has expired without a marker: %w", e.Subject.Name(), err))
		}
		fallthrough
	default:
		tx.carryOutRemoval(s, &plan)
	}
	x.expired = x.expired[1:]
	return nil
}

// agedEnd returns the ordinal at which the entries start that do not exceed a MaxAge, which may be 0.
func (tx *Tx) agedEnd(s *stream, maxAge int64) uint64 {
	if maxAge == 0 || tx.now < maxAge {
		return 0
	}
	end := s.arrivedAfter(&tx.pager, tx.now-maxAge)
	if end <= s.arrivals.first() {
		end = min(end, cmp.Or(tx.undated(s), end)) // their age counts from the first sweep
	}
	return end
}
