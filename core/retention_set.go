package core

import (
	"cmp"

	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// Retention returns the retention that applies to a stream.
func (tx *Tx) Retention(stream string) (Retention, error) {
	s := tx.find(stream)
	if s == nil {
		return Retention{}, tx.noStream(stream)
	}
	return s.effectiveRetention(), nil
}

// SetRetention durably gives a stream a Retention, which overrides the one set for its name.
// It lasts until the stream is removed, or until Retain or Configure replaces it.
func (tx *Tx) SetRetention(stream string, r Retention) error {
	s := tx.find(stream)
	if s == nil {
		return tx.noStream(stream)
	} else if err := cmp.Or(r.check(), s.checkUnsealed()); err != nil {
		return err
	}
	tx.emit(wire.AppendBytes(tx.in(s).start(setRetention), r.appendTo(nil)))
	tx.noteConfiguredRetention(s)
	return nil
}

func (r *Retention) check() error {
	switch {
	case r.MaxAge < 0 || r.MaxBytes < 0 || r.MaxEntries < 0:
		return refusal{ErrInvalid, "max_age, max_bytes and max_entries cannot be negative"}
	case r.MaxPerSubject < 0:
		return refusal{ErrInvalid, "max_per_subject cannot be negative"}
	case r.RefusePerSubject && r.MaxPerSubject == 0:
		return refusal{ErrInvalid, "refuse_per_subject needs max_per_subject, to say when a subject is full"}
	case r.RefuseWhenFull && r.MaxBytes == 0 && r.MaxEntries == 0:
		return refusal{ErrInvalid, "when_full: refuse needs max_bytes or max_entries, to say when the stream is full"}
	}
	return nil
}

// appendTo appends:
//
//	| max age | max bytes | max entries | 1 if it refuses | 1 if it keeps unacked | 1 if it drops acked |
//	| only with a max per subject: that | 1 if it refuses at that |
func (r *Retention) appendTo(dst []byte) []byte {
	dst = wire.AppendNumbers(dst, uint64(r.MaxAge), uint64(r.MaxBytes), uint64(r.MaxEntries),
		wire.Flag(r.RefuseWhenFull), wire.Flag(r.KeepUnacked), wire.Flag(r.DropAcked))
	if r.MaxPerSubject > 0 {
		dst = wire.AppendNumbers(dst, uint64(r.MaxPerSubject), wire.Flag(r.RefusePerSubject))
	}
	return dst
}

func readRetention(r *wire.Reader) *Retention {
	read := &Retention{
		MaxAge: r.Int(), MaxBytes: r.Int(), MaxEntries: r.Int(),
		RefuseWhenFull: r.Number() == 1, KeepUnacked: r.Number() == 1, DropAcked: r.Number() == 1,
	}
	if len(r.Rest) > 0 {
		read.MaxPerSubject, read.RefusePerSubject = max(r.Int(), 0), r.Number() == 1
	}
	return read
}

func (e *Engine) setRetention(r *wire.Reader) {
	s, encoded := e.at.stream, wire.Reader{Rest: r.Bytes()}
	if s.stored = nil; len(encoded.Rest) > 0 {
		s.stored = readRetention(&encoded)
	} else if s.saved {
		e.sections.Add(checkpoint.Delete, append(s.key(nil), tagRetention), nil)
	}
	if e.refreshRetention(s); encoded.Bad || len(encoded.Rest) > 0 {
		r.Fail()
	}
}
