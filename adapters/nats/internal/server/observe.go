package server

import (
	"bytes"
	"slices"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/subject"
)

// observes reports whether a subscription could match anything that clients send to JetStream.
func observes(opts broker.SubscribeOptions) bool {
	return slices.ContainsFunc(jetstream.Observable, func(filter string) bool {
		if opts.Filter != "" {
			return subject.Overlap(filter, opts.Filter)
		}
		return subject.Match(filter, opts.Subject)
	})
}

// showToObservers gives subscribers a copy of a JetStream request, pull or acknowledgement.
//
// The sender's own user and admins see all of it. Another user needs Read on the stream that it names, and does not
// get the reply subject, with which it could forge the answer. Nor does it see what a sender without any right to
// describe that stream has sent, because that would be a way to publish.
func (c *conn) showToObservers(tx *broker.Tx, op *protocol.Op) {
	subs := c.srv.audience.AppendMatches(tx, make([]*subscription, 0, 4), op.Subject)
	if len(subs) == 0 {
		return
	}
	stream, named := jetstream.StreamOf(op.Subject)
	shown := named && c.user.Has(broker.Describe, stream)
	var others []*subscription
	subs = slices.DeleteFunc(subs, func(sub *subscription) bool {
		user := sub.c.user
		if !user.Hears(op.Subject) || sub.c == c && !c.options.Echo {
			return true
		} else if user == c.user || user.IsAdmin() {
			return false
		} else if shown && user.Has(broker.Read, stream) {
			others = append(others, sub)
		}
		return true
	})
	m := jetstream.Message{Subject: op.Subject, Reply: op.Reply, Payload: bytes.Clone(op.Payload)}
	if _, _, err := protocol.ParseHeader(op.Header); err == nil {
		m.Header = op.Header
	}
	deliver(tx, subs, &m, origin{live: true})
	m.Reply = ""
	deliver(tx, others, &m, origin{live: true})
}

// Announce implements [jetstream.Inboxes].
func (srv *Server) Announce(tx *broker.Tx, stream, on string, payload func() []byte) {
	subs := slices.DeleteFunc(srv.audience.AppendMatches(tx, make([]*subscription, 0, 4), on), func(sub *subscription) bool {
		return !sub.hears(on) || !sub.c.user.Has(broker.Describe, stream)
	})
	if len(subs) > 0 {
		deliver(tx, subs, &jetstream.Message{Subject: on, Payload: payload()}, origin{live: true})
	}
}
