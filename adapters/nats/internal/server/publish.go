package server

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

// publication goes with a message from a NATS client to route, as the Note of its Offer. route runs on the
// publisher's reading goroutine.
type publication struct {
	from    *conn
	op      *protocol.Op
	skipped int // the publisher's own matching subscriptions, if it has turned echo off
}

func (c *conn) publish(tx *broker.Tx, op *protocol.Op) error {
	if op.Header != nil && !c.options.Headers {
		return &protocol.Error{Text: "message headers not supported"}
	} else if jetstream.IsDirectGet(op.Subject) {
		c.directGet(tx, op)
		return nil
	}
	switch outcome := c.srv.jetStream.Consume(tx, op.Subject, op.Reply, op.Payload); outcome {
	case jetstream.Ordinary:
		return c.publishMessage(tx, op)
	case jetstream.Denied:
		c.forbid("Publish", op.Subject)
	default:
		if c.srv.observers.Load() > 0 {
			c.showToObservers(tx, op)
		}
		c.finishPublish(tx, op, outcome == jetstream.Done)
		c.acking = true // a run of acknowledgements is one step
	}
	return nil
}

// endAcks ends a step of acknowledgements, because only a step without changes lets others run while it reads the disk.
func (c *conn) endAcks(tx *broker.Tx) {
	if c.acking {
		c.acking = false
		tx.Step()
	}
}

func (c *conn) directGet(tx *broker.Tx, op *protocol.Op) {
	c.endAcks(tx)
	if c.srv.observers.Load() > 0 {
		c.showToObservers(tx, op)
	}
	c.finishPublish(tx, op, c.srv.jetStream.DirectGet(tx, op.Subject, op.Reply, op.Payload))
	tx.Step()
	unsent, _ := c.pump.Size()
	c.mustDrain = unsent >= fullBytes
}

func (c *conn) publishMessage(tx *broker.Tx, op *protocol.Op) error {
	c.endAcks(tx)
	// The Tx checks this right too. Here it comes before any other answer, which could reveal the stream's state.
	stream, captured := tx.Capturer(op.Subject)
	// A deliver subject is no secret, because its consumer's description shows it.
	toInbox := !captured && protocol.InboxToken(op.Subject) != "" && !c.srv.jetStream.IsDeliverSubject(op.Subject)
	if !toInbox && c.user.MayPublish(op.Subject) != nil {
		c.forbid("Publish", op.Subject)
		return nil
	}
	m := broker.Message{Subject: op.Subject, Payload: op.Payload, Reply: op.Reply}
	if op.Header != nil {
		status, headers, err := protocol.ParseHeader(op.Header)
		if err != nil {
			return err
		}
		m.Headers = append(headers, statusHeaders(status)...)
	}
	if c.options.Pedantic && !isLiteral(op.Subject) {
		c.say(errorLine("Invalid Publish Subject"), 0)
		return nil
	}
	c.publication = publication{from: c, op: op}
	var result broker.Published
	opts := broker.PublishOptions{Note: &c.publication}
	switch { // a message that is refused has no receivers
	case captured:
		c.srv.jetStream.Store(tx, stream, m, len(op.Header), opts.Note)
	case toInbox:
		tx.As(nil, func() { result, _ = tx.PublishNow(m, opts) })
	default:
		result, _ = tx.PublishNow(m, opts)
	}
	c.finishPublish(tx, op, captured || result.Receivers > c.publication.skipped)
	tx.Step()
	return nil
}

// isLiteral reports whether a subject has no wildcard and no empty token.
func isLiteral(subject string) bool {
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" || token == "*" || token == ">" {
			return false
		}
	}
	return true
}

// statusHeaders turns a header block's status line into the headers that clients show for it.
func statusHeaders(status string) (headers []broker.Header) {
	code, description, _ := strings.Cut(status, " ")
	for _, h := range []broker.Header{{Name: "Status", Value: code}, {Name: "Description", Value: description}} {
		if h.Value != "" {
			headers = append(headers, h)
		}
	}
	return headers
}

// finishPublish confirms a PUB. If that was a request and nobody received it, the client gets "no responders".
func (c *conn) finishPublish(tx *broker.Tx, op *protocol.Op, received bool) {
	c.confirm(tx.Commit())
	if received || op.Reply == "" || !c.options.NoResponders {
		return
	}
	for _, sub := range c.srv.audience.AppendMatches(tx, nil, op.Reply) {
		if sub.c == c {
			header := protocol.AppendHeader(nil, "503", []broker.Header{{Name: "Nats-Subject", Value: op.Subject}})
			sub.send(tx, &jetstream.Message{Subject: op.Reply, Header: header}, origin{})
			return
		}
	}
}

// route gives NATS subscribers a message that was published over any protocol.
func (srv *Server) route(tx *broker.Tx, offer broker.Offer, subs []*subscription) {
	var m jetstream.Message
	p, overNATS := offer.Note.(*publication)
	if overNATS {
		m = jetstream.Message{Subject: p.op.Subject, Reply: p.op.Reply, Header: p.op.Header, Payload: p.op.Payload}
	} else {
		m = jetstream.MessageFrom(offer.Message)
	}
	if overNATS && !p.from.options.Echo {
		others := slices.DeleteFunc(subs, func(sub *subscription) bool { return sub.c == p.from })
		p.skipped, subs = len(subs)-len(others), others
	}
	from := origin{live: true}
	if len(subs) > 1 || len(m.Payload) > maxCopied {
		own := jetstream.Message{Subject: strings.Clone(m.Subject), Reply: strings.Clone(m.Reply), Header: bytes.Clone(m.Header), Payload: bytes.Clone(m.Payload)}
		from.shared = srv.sharer.Share(own, own.Size(), offer.SameReceivers)
	}
	if full := deliver(tx, subs, &m, from); full != nil && overNATS {
		p.from.fullPeer = full
	}
}

// deliver sends a message to each plain subscription, and to one of each queue group. It returns a receiver whose
// output is full, if there is one.
func deliver(tx *broker.Tx, subs []*subscription, m *jetstream.Message, from origin) (full *conn) {
	slices.SortFunc(subs, func(a, b *subscription) int { return cmp.Compare(a.queue, b.queue) })
	for len(subs) > 0 {
		n := 1
		for subs[0].queue != "" && n < len(subs) && subs[n].queue == subs[0].queue {
			n++
		}
		if sub := subs[rand.IntN(n)]; sub.send(tx, m, from) {
			full = sub.c
		}
		subs = subs[n:]
	}
	return full
}
