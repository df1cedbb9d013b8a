package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// The values of Retain Handling, beside 0 for always.
const (
	retainedIfNew = 1
	retainedNever = 2
)

// request is one filter of a SUBSCRIBE.
type request struct {
	packet.Subscription
	sub      *subscription
	retained []*retained
	err      error
}

func (c *conn) subscribe(tx *broker.Tx, p *packet.Subscribe) error {
	s, requests := c.session, make([]request, len(p.Subscriptions))
	for i, asked := range p.Subscriptions {
		sub, err := newSubscription(s, asked.Filter)
		if err != nil {
			err = &packet.Error{Code: packet.TopicFilterInvalid, Text: err.Error()}
		} else if sub.group != "" && asked.NoLocal {
			return &packet.Error{Code: packet.ProtocolError, Text: "a shared subscription cannot have No Local"}
		}
		requests[i] = request{Subscription: asked, sub: sub, err: err}
	}
	// The first retained messages are loaded beforehand, so that no live one can overtake them.
	version := c.srv.retained.version
	if prefetchRetained(tx, c.findRetained(requests)); c.ended {
		return nil
	} else if version != c.srv.retained.version {
		c.findRetained(requests)
	}

	ack := &packet.Suback{Type: packet.TypeSuback, ID: p.ID}
	for _, r := range requests {
		var code packet.Code
		if r.err == nil {
			code, r.err = c.subscribeOne(tx, &r, p.SubscriptionID)
		}
		if r.err != nil {
			tx.Lost(countRefused, "MQTT subscriptions were refused", "client", s.id, "filter", clip(r.Filter), "reason", r.err)
			code, ack.Reason = codeOf(r.err), cmp.Or(ack.Reason, r.err.Error())
		}
		ack.Codes = append(ack.Codes, code)
	}
	if c.reply(tx, ack); c.out.Full() {
		return nil // refill sees to them
	}
	return c.payRetained(tx)
}

func (c *conn) findRetained(requests []request) (debts []debt) {
	effort := retainedEffort
	for _, d := range c.session.owed {
		effort -= len(d.messages)
	}
	for i := range requests {
		switch r := &requests[i]; {
		case r.err != nil || r.sub.group != "" || r.RetainHandling == retainedNever:
		case effort <= 0:
			r.err = fmt.Errorf("%w: the filters before this one have looked at %d levels of retained topics", core.ErrFull, retainedEffort)
		default:
			r.retained = slices.DeleteFunc(c.srv.retained.match(r.Filter, &effort), func(r *retained) bool { return !c.session.hearsTopic(r.topic) })
			debts = append(debts, debt{messages: r.retained})
		}
	}
	return debts
}

// subscribeOne returns the QoS that is granted.
func (c *conn) subscribeOne(tx *broker.Tx, r *request, id uint32) (packet.Code, error) {
	s := c.session
	sub, existed := s.subscriptions[r.Filter]
	if !existed {
		sub = r.sub
		if err := s.admitSubscription(tx, sub); err != nil {
			return 0, err
		}
	}
	if !existed || sub.group != "" && (r.QoS == 0) != (sub.QoS == 0) {
		t, unsound := c.targetFor(tx, sub, r.QoS)
		if unsound != nil {
			return 0, cmp.Or(c.maySubscribe(sub.filter, t), unsound)
		} else if err := c.link(tx, sub, t); err != nil {
			return 0, err
		} else if !existed {
			sub.add(1)
		}
	}
	// A bridge is not sent its own messages, and passes the retain flag on.
	next := options{r.QoS, r.NoLocal || c.bridge && sub.group == "", r.RetainAsPublished || c.bridge, id, sub.Owed}
	if next.packed() != sub.packed() {
		sub.closeSpan(tx)
	}
	sub.options = next
	if m := c.members[sub.target]; m != nil {
		sub.QoS = min(sub.QoS, 1)
		m.review(tx)
	}
	if len(r.retained) > 0 && (!existed || r.RetainHandling != retainedIfNew) {
		s.owed, sub.Owed = append(s.owed, debt{sub, r.retained}), r.retained[0].slot.Ordinal
	}
	sub.save(tx)
	return packet.Code(sub.QoS), nil
}

// admitSubscription returns an error unless the session may have one more.
func (s *session) admitSubscription(tx *broker.Tx, sub *subscription) error {
	if len(s.subscriptions) >= maxSubscriptions || s.levels+sub.levels() > maxSessionLevels {
		return fmt.Errorf("%w: a session may have %d subscriptions, with %d levels in all", core.ErrFull, maxSubscriptions, maxSessionLevels)
	} else if err := s.srv.admitLevels(sub.levels()); err != nil || !s.durable {
		return err
	}
	return admit(tx, len(s.id)+len(sub.given))
}

func (c *conn) unsubscribeAll(tx *broker.Tx, p *packet.Unsubscribe) {
	ack := &packet.Suback{Type: packet.TypeUnsuback, ID: p.ID}
	for _, given := range p.Filters {
		ack.Codes = append(ack.Codes, c.unsubscribe(tx, given))
	}
	c.reply(tx, ack)
}

func (c *conn) unsubscribe(tx *broker.Tx, given string) packet.Code {
	s := c.session
	sub := s.subscriptions[given]
	if sub == nil {
		return packet.NoSubscriptionExisted
	}
	m := c.members[sub.target]
	if c.srv.unlink(tx, sub); m != nil {
		m.review(tx)
	}
	if sub.add(-1); s.durable {
		tx.DeleteState(s.key(tagSubscription, given))
	}
	return packet.Success
}

// codeOf returns the reason code for a request that failed.
func codeOf(err error) packet.Code {
	if fault, ok := errors.AsType[*packet.Error](err); ok {
		return fault.Code
	}
	switch {
	case errors.Is(err, broker.ErrBadLogin):
		return packet.BadUserNameOrPassword
	case errors.Is(err, broker.ErrLoginsBusy), errors.Is(err, broker.ErrNoRoom):
		return packet.ServerBusy
	case errors.Is(err, broker.ErrDenied), errors.Is(err, broker.ErrNoLogin):
		return packet.NotAuthorized
	case errors.Is(err, core.ErrFull), errors.Is(err, core.ErrTooLarge):
		return packet.QuotaExceeded
	case errors.Is(err, core.ErrInvalid):
		return packet.ImplementationSpecificError
	}
	return packet.UnspecifiedError
}

// clip keeps a client's text short enough for a log.
func clip(text string) string { return text[:min(len(text), 200)] }
