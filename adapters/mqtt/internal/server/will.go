package server

import (
	"errors"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// publishWill publishes the session's will, if it has one, with the rights of the session's user.
//
// A full disk loses no will. Sessions get their copies out of the disk's reserve. If the will's stream cannot take
// it, the will waits as a delayed message.
func (s *session) publishWill(tx *broker.Tx) {
	if s.Will == nil {
		return
	}
	will, _ := packet.ParseStored(s.Will) // it was checked when it arrived or was loaded
	s.Will = nil
	if s.recorded {
		s.save(tx)
	}
	user := s.user
	if s.User == "" {
		user = nil // the will was accepted while the broker had no users
	}
	p := newPublication(messageFrom(will, tx.Now()), s.id)
	p.accepted = true
	var err error
	tx.As(user, func() { err = s.state.publishAccepted(tx, p) })
	if err != nil && !errors.Is(err, broker.ErrDenied) {
		countPostponement(tx, err)
		// The will is retained now, so that it cannot later replace what the client has published since.
		if p.Retain && p.delayed == nil {
			s.state.retainAccepted(tx, &p.message)
			p.Retain = false
		}
		err = s.state.keepDelayed(tx, &delayed{at: tx.Now() + firstRetry}, &p.message)
	}
	if err != nil {
		countRefusal(tx, p, err)
	}
}
