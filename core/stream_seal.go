package core

import (
	"fmt"

	"github.com/weirmq/weir/core/internal/wire"
)

// ErrSealed means that the operation would change the entries of a sealed stream. It also matches ErrInvalid.
var ErrSealed error = refusal{ErrInvalid, "the stream is sealed"}

// SealStream fixes a stream's entries for good: none is added or removed, and no Retention applies. Groups go on
// reading it, and the whole stream can still be renamed or deleted. A stream with delayed entries cannot be sealed,
// because they could never be appended.
func (tx *Tx) SealStream(stream string) error {
	switch s := tx.find(stream); {
	case s == nil:
		return ErrNoStream
	case s.deferred != nil && s.deferred.schedule.Len() > 0:
		return refusal{ErrInvalid, fmt.Sprintf("stream %.200q cannot be sealed while it has delayed entries", stream)}
	case !s.sealed:
		tx.in(s).do(sealStream)
	}
	return nil
}

// checkUnsealed returns ErrSealed if the stream is sealed. s may be nil.
func (s *stream) checkUnsealed() error {
	if s == nil || !s.sealed {
		return nil
	}
	return refusal{ErrSealed, fmt.Sprintf("stream %.200q is sealed, so its entries cannot change", s.name)}
}

func (e *Engine) sealStream(*wire.Reader) {
	s := e.at.stream
	s.sealed = true
	e.refreshRetention(s)
}
