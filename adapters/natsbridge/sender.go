package natsbridge

import (
	"cmp"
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

// maxSends is how often a route sends a message that keeps coming back to its stream.
const maxSends = 8

// sender is one connection of an out route, as a bridge.Sender.
type sender struct {
	*connection
	route  *publisher
	stream uint64 // the Number of the stream that is being read

	// Only a JetStream route has these.
	acks  *pubAcks
	chain *chain

	written   chan struct{} // signals that unflushed has grown
	mu        sync.Mutex    // guards unflushed
	unflushed []*receipt
}

func newSender(c *connection, route *publisher) (s *sender, err error) {
	s = &sender{connection: c, route: route, written: make(chan struct{}, 1)}
	if route.JetStream {
		s.chain = &chain{life: c.Context(), forbidden: c.nc.ConnectedClusterName() != ""}
		if s.acks, err = listenForPubAcks(c); err != nil {
			return nil, err
		}
	}
	c.Go(s.flushAll)
	return s, nil
}

func (s *sender) Restart(_ int, stream uint64) {
	s.stream = stream
	if s.chain != nil {
		s.chain.restart()
	}
}

// EndedByMessage looks for the errors that the remote sends about a message before it disconnects.
func (s *sender) EndedByMessage() bool {
	cause := strings.ToLower(fmt.Sprint(s.Cause(), s.nc.LastError()))
	return strings.Contains(cause, "maximum control line") || strings.Contains(cause, "maximum payload")
}

func (s *sender) Send(_ int, entry core.Entry, m broker.Message) (bridge.Receipt, error) {
	msg := toNATS(m, s.route.Subject)
	if len(msg.Subject) > longestSubject {
		return nil, fmt.Errorf("%w: the subject has %d bytes", bridge.ErrUnsendable, len(msg.Subject))
	}
	if s.route.ids.timesSent(entry) >= maxSends {
		return nil, fmt.Errorf("%w: it is going round in a loop, and this route has sent it %d times", bridge.ErrUnsendable, maxSends)
	}
	r := &receipt{msgID: s.route.ids.of(s.stream, entry, m.Payload), subject: msg.Subject, done: make(chan struct{})}
	msg.Header.Set(broker.IDHeader, entry.ID.String())
	msg.Header.Set(jetstream.MsgIDHeader, r.msgID)
	if s.chain != nil {
		if !s.chain.add(r, msg) {
			r.finish(cmp.Or(s.Cause(), bridge.ErrOutOfTurn))
			return r, nil
		}
		msg.Reply = s.acks.expect(r)
	}
	switch err := s.nc.PublishMsg(msg); {
	case errors.Is(err, nats.ErrMaxPayload):
		if s.acks != nil {
			s.acks.take(r.inbox)
		}
		r.finish(r.tooLarge(fmt.Errorf("max_payload is %d bytes, headers included", s.nc.MaxPayload())))
		return r, nil
	case err != nil:
		return nil, s.explain(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unflushed = append(s.unflushed, r)
	bridge.Signal(s.written)
	return r, nil
}

// flushAll finds out when the remote has read each message. For a core message, that is its only confirmation. For a
// JetStream message, it starts the timeout for the PubAck.
func (s *sender) flushAll() {
	for {
		select {
		case <-s.written:
		case <-s.Context().Done():
			return
		}
		s.mu.Lock()
		receipts := s.unflushed
		s.unflushed = nil
		s.mu.Unlock()
		if err := s.flush(); err != nil {
			s.Abort(s.explain(err))
			return
		}
		for _, r := range receipts {
			if s.acks != nil {
				s.acks.startTimeout(r)
			} else {
				r.finish(nil)
			}
		}
	}
}
