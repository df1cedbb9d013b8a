package server

import (
	"cmp"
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

// subscribeRequest is a SUBSCRIBE whose filters have been parsed.
type subscribeRequest struct {
	*packet.Subscribe
	filters []filterRequest

	// long says that the request takes a place in Server.longWork each time that it runs.
	long bool
	// findRetained has finished that many filters, visited that many nodes, and found that many messages.
	searched, nodes, found int
}

// filterRequest is one filter of a SUBSCRIBE.
type filterRequest struct {
	packet.Subscription
	sub      *subscription   // for use if the session has none with this filter
	retained *retainedSearch // nil until the search starts
	err      error           // why the filter is refused
}

func (r *filterRequest) wantsRetained() bool {
	return r.err == nil && r.sub.group == "" && r.RetainHandling != retainedNever
}

// prepareSubscribe needs no Tx. Its error ends the connection.
func prepareSubscribe(p *packet.Subscribe) (*subscribeRequest, error) {
	filters := make([]filterRequest, len(p.Subscriptions))
	for i, asked := range p.Subscriptions {
		sub, err := newSubscription(asked.Filter)
		if err != nil {
			err = &packet.Error{Code: packet.TopicFilterInvalid, Text: err.Error()}
		} else if sub.group != "" && asked.NoLocal {
			return nil, &packet.Error{Code: packet.ProtocolError, Text: "a shared subscription cannot have No Local"}
		}
		filters[i] = filterRequest{Subscription: asked, sub: sub, err: err}
	}
	return &subscribeRequest{Subscribe: p, filters: filters}, nil
}

// prepareRetained finds and loads the first retained messages of a SUBSCRIBE. That is done before the subscriptions
// exist, so that no live message can overtake them. It reports false if it must be called again, and may release the lock.
func (a *attachment) prepareRetained(tx *broker.Tx, p *subscribeRequest) (ready bool) {
	if !p.long && a.state.retained.searchIsLong(p) {
		p.long = true
		return false
	} else if !a.session.findRetained(p) {
		return false
	}
	var first []pendingRetained
	for _, r := range p.filters {
		if r.retained != nil {
			first = append(first, pendingRetained{retainedSearch: r.retained})
		}
	}
	prefetchRetained(tx, first)
	return !a.ended
}

// handleSubscribe runs in the step in which prepareRetained has reported true.
func (a *attachment) handleSubscribe(tx *broker.Tx, p *subscribeRequest) error {
	ack := &packet.Suback{Type: packet.TypeSuback, ID: p.ID}
	var wantSys []*subscription
	for _, r := range p.filters {
		var code packet.Code
		_, existed := a.session.subscriptions[r.Filter]
		if r.err == nil {
			code, r.err = a.subscribe(tx, &r, p.SubscriptionID)
		}
		if r.err != nil {
			tx.Lost(countRefused, "MQTT subscriptions were refused", "client", a.session.id, "filter", clip(r.Filter), "reason", r.err)
			code, ack.Reason = codeOf(r.err), cmp.Or(ack.Reason, r.err.Error())
		}
		if r.wantsRetained() && r.sub.sys != nil && (!existed || r.RetainHandling != retainedIfNew) {
			wantSys = append(wantSys, a.session.subscriptions[r.Filter])
		}
		ack.Codes = append(ack.Codes, code)
	}
	if len(wantSys) > 0 {
		a.state.readSys(tx)
	}
	a.conn.send(ack, tx.Commit())
	a.sendSys(tx, wantSys)
	a.session.watchSys(tx)
	if a.conn.pump.Full() {
		return nil // refill will send the retained messages
	}
	return a.sendPendingRetained(tx)
}

// subscribe adds or changes one subscription, and returns the QoS that is granted.
func (a *attachment) subscribe(tx *broker.Tx, r *filterRequest, id uint32) (packet.Code, error) {
	s := a.session
	sub, existed := s.subscriptions[r.Filter]
	if !existed {
		sub = r.sub
		sub.session = s
		if err := s.admitSubscription(tx, sub); err != nil {
			return 0, err
		}
	}
	if !existed || sub.group != "" && (r.QoS == 0) != (sub.QoS == 0) {
		t, invalid := a.targetFor(tx, sub, r.QoS)
		if invalid != nil {
			return 0, cmp.Or(maySubscribe(tx, sub.filter, t), invalid)
		} else if err := a.link(tx, sub, t); err != nil {
			return 0, err
		} else if !existed {
			s.addSubscription(sub)
		}
	}
	// A bridge is not sent its own messages, and passes the retain flag on.
	next := options{r.QoS, r.NoLocal || a.conn.bridge && sub.group == "", r.RetainAsPublished || a.conn.bridge, id, sub.RetainedFrom}
	if next.packed() != sub.packed() {
		sub.closeSpan(tx)
	}
	sub.options = next
	if m := a.members[sub.target]; m != nil {
		sub.QoS = min(sub.QoS, 1)
		m.subscriptionsChanged(tx)
	}
	if f := r.retained; f != nil && (!existed || r.RetainHandling != retainedIfNew) {
		f.catchUp(&a.state.retained)
		if f.first() != 0 {
			s.pendingRetained, sub.RetainedFrom = append(s.pendingRetained, pendingRetained{sub, f}), f.first()
		}
	}
	sub.save(tx)
	s.openSpanEarly(tx, sub)
	return packet.Code(sub.QoS), nil
}

// link makes a subscription get messages, and read the group t in place of any other. After an error, the
// subscription is as it was.
func (a *attachment) link(tx *broker.Tx, sub *subscription, t target) error {
	err := maySubscribe(tx, sub.filter, t)
	former, m := a.members[sub.target], a.members[t]
	if err == nil && m == nil && t.exists() {
		m, err = a.join(tx, groupKey{sub.group, sub.filter, t}, core.Position{End: true})
	}
	if err != nil {
		return err
	} else if !sub.linked() {
		a.state.link(tx, sub)
	}
	if sub.share != nil {
		sub.share.setTarget(sub, t)
	}
	if m != nil && !slices.Contains(m.subs, sub) {
		m.subs = append(m.subs, sub)
	}
	if former != nil && former != m {
		former.subscriptionsChanged(tx)
	}
	return nil
}

// admitSubscription returns an error unless the session may have one more subscription.
func (s *session) admitSubscription(tx *broker.Tx, sub *subscription) error {
	if len(s.subscriptions) >= maxSubscriptions || s.levels+sub.levels() > maxSessionLevels {
		return fmt.Errorf("%w: a session may have %d subscriptions, with %d levels in all", core.ErrFull, maxSubscriptions, maxSessionLevels)
	} else if err := s.state.admitLevels(sub.levels()); err != nil || !s.durable {
		return err
	}
	return admit(tx, len(s.id)+len(sub.given))
}

func (a *attachment) handleUnsubscribe(tx *broker.Tx, p *packet.Unsubscribe) {
	ack := &packet.Suback{Type: packet.TypeUnsuback, ID: p.ID}
	for _, given := range p.Filters {
		ack.Codes = append(ack.Codes, a.unsubscribe(tx, given))
	}
	a.conn.send(ack, tx.Commit())
}

func (a *attachment) unsubscribe(tx *broker.Tx, given string) packet.Code {
	s := a.session
	sub := s.subscriptions[given]
	if sub == nil {
		return packet.NoSubscriptionExisted
	}
	m := a.members[sub.target]
	a.state.unlink(tx, sub)
	if m != nil {
		m.subscriptionsChanged(tx)
	}
	s.removeSubscription(sub)
	if s.durable {
		tx.DeleteState(s.key(tagSubscription, given))
	}
	return packet.Success
}
