package natsbridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// mostLaps is how often a route sends a message that keeps coming back to its stream.
const mostLaps = 8

// sender is one connection of an out route, as a bridge.Remote. Its route calls Begin
// and Send from one goroutine.
type sender struct {
	*connection
	route  *publisher
	stream uint64 // the Number of the stream that is being read

	// Only a JetStream route has these.
	acks  *pubAcks
	chain *chain

	written   chan struct{} // a token says that unflushed has grown
	mu        sync.Mutex    // guards unflushed
	unflushed []*flight
}

var _ bridge.Discerning = (*sender)(nil)

func newSender(c *connection, route *publisher) (s *sender, err error) {
	s = &sender{connection: c, route: route, written: make(chan struct{}, 1)}
	if route.JetStream {
		s.chain = &chain{life: c.life, forbidden: c.nc.ConnectedClusterName() != ""}
		if s.acks, err = listenForPubAcks(c); err != nil {
			return nil, err
		}
	}
	c.running.Go(s.flushAll)
	return s, nil
}

func (s *sender) Begin(_ int, stream uint64) {
	if s.stream = stream; s.chain != nil {
		s.chain.restart()
	}
}

// Blames is true only of what the remote says of a message before it hangs up.
func (s *sender) Blames() bool {
	cause := strings.ToLower(fmt.Sprint(context.Cause(s.life), s.nc.LastError()))
	return strings.Contains(cause, "maximum control line") || strings.Contains(cause, "maximum payload")
}

func (s *sender) Send(_ int, entry core.Entry, m broker.Message) (bridge.Receipt, error) {
	msg := toNATS(m, s.route.Subject)
	if len(msg.Subject) > longestSubject {
		return nil, fmt.Errorf("%w: the subject has %d bytes", bridge.ErrUnsendable, len(msg.Subject))
	}
	if s.route.ids.laps(entry) >= mostLaps {
		return nil, fmt.Errorf("%w: it is going round in a loop, and this route has sent it %d times", bridge.ErrUnsendable, mostLaps)
	}
	f := &flight{msgID: s.route.ids.of(s.stream, entry, m.Payload), subject: msg.Subject, done: make(chan struct{})}
	msg.Header.Set(broker.IDHeader, entry.ID.String())
	msg.Header.Set(jetstream.MsgIDHeader, f.msgID)
	if s.chain != nil {
		if !s.chain.add(f, msg) {
			f.finish(cmp.Or(context.Cause(s.life), bridge.ErrOutOfTurn))
			return f, nil
		}
		msg.Reply = s.acks.expect(f)
	}
	switch err := s.nc.PublishMsg(msg); {
	case errors.Is(err, nats.ErrMaxPayload):
		if s.acks != nil {
			s.acks.take(f.inbox)
		}
		f.finish(f.tooLarge(fmt.Errorf("max_payload is %d bytes, headers included", s.nc.MaxPayload())))
		return f, nil
	case err != nil:
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unflushed = append(s.unflushed, f)
	bridge.Signal(s.written)
	return f, nil
}

// flushAll finds out when the remote has read each message. That is all the answer that
// a core message gets, and starts the wait for any other's PubAck.
func (s *sender) flushAll() {
	for {
		select {
		case <-s.written:
		case <-s.life.Done():
			return
		}
		s.mu.Lock()
		flights := s.unflushed
		s.unflushed = nil
		s.mu.Unlock()
		if err := s.flush(); err != nil {
			s.Abort(err)
			return
		}
		for _, f := range flights {
			if s.acks != nil {
				s.acks.startClock(f)
			} else {
				f.finish(nil)
			}
		}
	}
}
