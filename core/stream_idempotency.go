package core

import (
	"cmp"
	"fmt"
	"math"

	"github.com/weirmq/weir/core/internal/idempotent"
	"github.com/weirmq/weir/core/internal/wire"
)

// The defaults and limits for a stream's idempotency records.
const (
	defaultRecordSeconds   = 100
	defaultProducerRecords = 100

	// MaxIdempotencySeconds is the longest that a record may be kept.
	MaxIdempotencySeconds = 86400
	// MaxIdempotencyKeys is the most records that one producer may keep.
	MaxIdempotencyKeys = 10000

	maxStreamRecords = 1_000_000
)

// Idempotency is how long a stream remembers idempotent appends.
type Idempotency struct {
	// Seconds counts from the entry's arrival, or from when it was delayed.
	Seconds int64
	// Keys is how many of each producer's latest keys are kept.
	Keys int64
}

var errIdempotency = refusal{ErrInvalid, fmt.Sprintf("records last at most %d seconds, and a producer keeps at most %d", MaxIdempotencySeconds, MaxIdempotencyKeys)}

// SetIdempotencySeconds changes how long records last, those that the stream has now included.
func (tx *Tx) SetIdempotencySeconds(stream string, seconds int64) error {
	switch s := tx.find(stream); {
	case s == nil:
		return tx.noStream(stream)
	case seconds < 1 || seconds > MaxIdempotencySeconds:
		return errIdempotency
	case seconds != s.idempotency().Seconds:
		tx.in(s).do(setRecordTime, uint64(seconds))
	}
	return nil
}

// SetIdempotency changes the settings that are not zero. If that makes any
// difference, the stream forgets all its records.
func (tx *Tx) SetIdempotency(stream string, to Idempotency) error {
	s := tx.find(stream)
	if s == nil {
		return tx.noStream(stream)
	}
	if to.Seconds < 0 || to.Seconds > MaxIdempotencySeconds || to.Keys < 0 || to.Keys > MaxIdempotencyKeys {
		return errIdempotency
	}
	was := s.idempotency()
	to = Idempotency{cmp.Or(to.Seconds, was.Seconds), cmp.Or(to.Keys, was.Keys)}
	if to != was {
		tx.in(s).do(setRecording, uint64(to.Seconds), uint64(to.Keys))
	}
	return nil
}

func (s *stream) idempotency() Idempotency {
	if s.records == nil {
		return Idempotency{defaultRecordSeconds, defaultProducerRecords}
	}
	return Idempotency{s.records.Seconds, s.records.PerProducer}
}

func (s *stream) table() *idempotent.Table {
	if s.records == nil {
		s.records = &idempotent.Table{Seconds: defaultRecordSeconds, PerProducer: defaultProducerRecords}
	}
	return s.records
}

type idempotencyRecord struct {
	producer []byte
	digest   idempotent.Digest
}

func recordOf(producer, key []byte, fields [][]byte) idempotencyRecord {
	if len(key) > 0 {
		return idempotencyRecord{producer, idempotent.OfKey(key)}
	}
	return idempotencyRecord{producer, idempotent.OfFields(fields)}
}

// findDuplicate returns the ID of an earlier append with the same record, if there was one. It
// returns an error if there is no room for a new record. s may be nil.
func (tx *Tx) findDuplicate(s *stream, r idempotencyRecord) (_ ID, seen bool, _ error) {
	if err := checkName("producer", len(r.producer)); err != nil || s == nil || s.records == nil {
		return ID{}, false, err
	}
	if id, ok := s.records.Find(r.producer, r.digest); ok {
		tx.in(s).do(addDuplicate)
		return ID(id), true, nil
	}
	if s.records.Records() >= maxStreamRecords && !s.records.Full(r.producer) {
		return ID{}, false, refusal{ErrFull, fmt.Sprintf("the stream has its limit of %d idempotency records until some expire", maxStreamRecords)}
	}
	return ID{}, false, nil
}

// Remembers reports whether an append with that Producer and Key would be a repeat.
func (tx *Tx) Remembers(stream string, producer, key []byte) bool {
	s := tx.find(stream)
	if s == nil || s.records == nil {
		return false
	}
	_, ok := s.records.Find(producer, idempotent.OfKey(key))
	return ok
}

// emitRecord adds r to an effect that Tx.start began, and emits the effect.
func (tx *Tx) emitRecord(started []byte, r idempotencyRecord) {
	tx.emit(wire.AppendBytes(wire.AppendBytes(started, r.producer), r.digest[:]))
}

// forgetOldRecords drops expired idempotency records. It returns when to call it again, or 0
// if no records remain.
func (tx *Tx) forgetOldRecords(s *stream) int64 {
	if s.records == nil {
		return 0
	}
	through := tx.now - s.records.Seconds*1000
	oldest, ok := s.records.OldestMs()
	if ok && through >= 0 && oldest <= uint64(through) {
		tx.in(s).do(dropRecords, uint64(through))
		oldest, ok = s.records.OldestMs()
	}
	if !ok {
		return 0
	}
	return max(later(oldest, s.records.Seconds*1000), tx.now+sweepEvery)
}

func (e *Engine) setRecording(r *wire.Reader) {
	t := e.at.stream.table()
	t.Seconds, t.PerProducer = r.Int(), r.Int()
	if t.PerProducer < 1 {
		r.Fail()
	}
	t.Forget(math.MaxUint64)
}

func (e *Engine) setRecordTime(r *wire.Reader) {
	e.at.stream.table().Seconds = r.Int()
	e.planSweep(e.at.stream, 1)
}

func (e *Engine) addRecord(r *wire.Reader) {
	s, ms := e.at.stream, e.at.stream.last.Ms
	if arrived, recorded := s.arrivals.of(s.entries.Next() - 1); recorded {
		ms = max(uint64(arrived), 1)
	}
	e.record(ms, s.last, r)
}

func (e *Engine) recordTicket(r *wire.Reader) { e.record(max(r.Number(), 1), ID(r.ID()), r) }

func (e *Engine) record(ms uint64, id ID, r *wire.Reader) {
	s := e.at.stream
	producer, digest := r.Bytes(), r.Bytes()
	if len(digest) != len(idempotent.Digest{}) {
		r.Fail()
		return
	}
	s.table().Remember(producer, idempotent.Digest(digest), id.key(), ms)
	s.records.Added++
	e.planSweep(s, later(ms, s.records.Seconds*1000))
}

func (e *Engine) addDuplicate(*wire.Reader) { e.at.stream.table().Duplicates++ }

func (e *Engine) dropRecords(r *wire.Reader) { e.at.stream.table().Forget(r.Number()) }
