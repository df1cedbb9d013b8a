package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/slab"
)

// maxReasonSize leaves room for the code in the reason of a dead letter.
const maxReasonSize = 1000

// membership is a connection's place in a consumer group.
type membership struct {
	c      *conn
	key    groupKey
	member *broker.Member
	stream uint64 // its number
	stop   context.CancelFunc
	left   bool

	// subs are those that lead to the group. With none it takes no more, and leaves
	// once it holds nothing.
	subs    []*subscription
	options []options            // of subs, as they last were
	held    map[core.ID]struct{} // in the window
	passed  map[core.ID]struct{} // too large for the client

	// These are its goroutine's.
	topics mqtttopic.Mapper
	ids    slab.Strings
}

// targetFor returns the consumer group that a subscription reads at a QoS, if any. At QoS 0
// it reads none, since sending an entry would have to acknowledge it.
func (c *conn) targetFor(tx *broker.Tx, sub *subscription, qos byte) (target, error) {
	if sub.group == "" {
		return target{}, nil
	}
	t, err := targetOf(tx, sub.group, sub.filter)
	if qos == 0 {
		if t.exists() {
			c.srv.warn("a shared subscription at QoS 0 gets only live messages: subscribe at QoS 1 (mosquitto_sub -q 1) to join the group and get its entries",
				"id", clip(c.session.id), "filter", clip(sub.given), "stream", t.stream, "group", clip(t.group))
		}
		return target{}, nil
	} else if err != nil && !c.session.user.IsAdmin() {
		err = errSeveralStreams // without their names
	}
	return t, err
}

// link makes a subscription get messages, and read a target in place of any that it has.
// After an error it is as it was.
func (c *conn) link(tx *broker.Tx, sub *subscription, t target) error {
	err := c.maySubscribe(sub.filter, t)
	former, m := c.members[sub.target], c.members[t]
	if err == nil && m == nil && t.exists() {
		m, err = c.join(tx, groupKey{sub.group, sub.filter, t}, core.Position{End: true})
	}
	if err != nil {
		return err
	} else if !sub.linked() {
		c.srv.link(tx, sub)
	}
	if sub.share != nil {
		sub.share.aim(sub, t)
	}
	if m != nil && !slices.Contains(m.subs, sub) {
		m.subs = append(m.subs, sub)
	}
	if former != nil && former != m {
		former.review(tx)
	}
	return nil
}

func (c *conn) join(tx *broker.Tx, key groupKey, start core.Position) (*membership, error) {
	if len(c.members) >= maxMemberships {
		return nil, fmt.Errorf("%w: a client may be in %d groups", core.ErrFull, maxMemberships)
	}
	tx.Isolate()
	t, s := key.target, c.session
	m := &membership{c: c, key: key, held: map[core.ID]struct{}{}, passed: map[core.ID]struct{}{}}
	err := key.makeGroup(tx, start)
	if err == nil {
		m.member, err = tx.AddMember(broker.MemberOptions{Stream: t.stream, Group: t.group, Consumer: s.id, Window: c.size, Transient: true, Protocol: "mqtt", Pace: m})
	}
	if err != nil {
		return nil, err
	}
	info, _ := tx.Stream(t.stream)
	ctx, stop := context.WithCancel(c.ctx)
	m.stream, m.stop, c.members[t] = info.Number, stop, m
	c.helpers.Go(func() { m.run(ctx) })
	return m, nil
}

// review follows a change to the subscriptions that lead to the group.
func (m *membership) review(tx *broker.Tx) {
	if m.subs = slices.DeleteFunc(m.subs, func(sub *subscription) bool { return sub.target != m.key.target }); len(m.subs) > 0 {
		m.options = m.options[:0]
		for _, sub := range m.subs {
			m.options = append(m.options, sub.options)
		}
	} else if len(m.held) == 0 {
		m.leave(tx, core.Unattempted)
	}
}

func (m *membership) leave(tx *broker.Tx, blame core.Blame) {
	if !m.left {
		m.left = true
		m.stop()
		delete(m.c.members, m.key.target)
		tx.RemoveMember(m.member, blame)
	}
}

// Room and Has make a broker.Pace.
func (m *membership) Room() int {
	if len(m.subs) == 0 {
		return 0
	}
	return m.c.room()
}

func (m *membership) Has(id core.ID) bool {
	_, held := m.held[id]
	_, passed := m.passed[id]
	return held || passed
}

// run is the membership's goroutine.
func (m *membership) run(ctx context.Context) {
	for m.c.out.WaitRoom(ctx) == nil {
		entries, err := m.member.Next(ctx)
		parcels, memory := make([]parcel, len(entries)), make([]delivery, len(entries))
		for i, entry := range entries {
			m.compose(&memory[i], entry)
			parcels[i] = parcel{message: &memory[i].message, out: &memory[i].out, member: m, entry: entry.ID}
		}
		m.c.submit(func(tx *broker.Tx) {
			if m.left || ctx.Err() != nil {
				return
			} else if err != nil {
				m.c.fail(tx, m.rejoin(tx, err))
			} else {
				m.c.fail(tx, m.accept(tx, parcels))
			}
		})
		if err != nil {
			return
		}
	}
}

// delivery is the memory for one entry on its way out.
type delivery struct {
	message message
	out     packet.Publish
	told    [2]packet.Property
}

// compose needs no lock. An entry whose subject is no topic goes out on one that fits the filter.
func (m *membership) compose(d *delivery, entry broker.Delivered) {
	from := broker.MessageOf(m.key.target.stream, entry.Entry)
	topic, err := m.topics.FromSubject(from.Subject)
	msg := &d.message
	if *msg = messageOn(topic, from); msg.User == nil {
		msg.User = d.told[:0]
	}
	if _, _, dead := entry.DeadLetter(); dead {
		msg.expiresAt = 0 // which may be why it is one
	}
	if msg.QoS = 1; err != nil {
		msg.Topic = strings.NewReplacer("+", "_", "#", "_").Replace(m.key.filter)
		msg.tell(broker.SubjectHeader, from.Subject)
	}
	if m.c.version == packet.V5 {
		msg.tell(broker.IDHeader, m.ids.Of(entry.ID.AppendTo(make([]byte, 0, 41))))
		msg.tell(broker.DeliveriesHeader, strconv.FormatInt(entry.Deliveries, 10))
	}
}

// accept sends the entries that the client can have, and settles or gives back the others.
func (m *membership) accept(tx *broker.Tx, parcels []parcel) error {
	c, t := m.c, m.key.target
	var expired, large []core.ID
	c.ahead = slices.Grow(c.ahead, len(parcels))
	for _, p := range parcels {
		for _, o := range m.options {
			p.include(o)
		}
		switch out := p.packet(tx.Now()); {
		case p.expired(tx.Now()):
			expired = append(expired, p.entry)
		case out.Size(c.version) > c.maxSize:
			m.passed[p.entry], large = struct{}{}, append(large, p.entry)
			tx.Lost(countPassed, "MQTT clients left entries above their Maximum Packet Size to other members", "client", c.session.id, "stream", t.stream, "id", p.entry)
		default:
			m.held[p.entry] = struct{}{}
			c.line(p)
		}
	}
	if c.pump(tx); len(expired)+len(large) == 0 {
		return nil
	}
	_, termErr := tx.Term(t.stream, t.group, c.session.id, expired, "expired")
	_, nackErr := tx.Nack(t.stream, t.group, c.session.id, large, core.NackOptions{Delay: new(int64), Unattempted: true})
	return errors.Join(unlessGone(termErr), unlessGone(nackErr), m.prune(tx))
}

// prune forgets the entries that others have settled, once passed has grown large.
func (m *membership) prune(tx *broker.Tx) error {
	if len(m.passed) < 2*maxPassed {
		return nil
	}
	maps.DeleteFunc(m.passed, func(id core.ID, _ struct{}) bool {
		pending, _ := tx.Pending(m.key.target.stream, m.key.target.group, core.PendingOptions{Start: id, End: id})
		return len(pending) == 0
	})
	if len(m.passed) > maxPassed {
		return &packet.Error{Code: packet.PacketTooLarge, Text: "too many of the group's entries are above the client's Maximum Packet Size"}
	}
	return nil
}

// settle acts on a PUBACK. It may let others run.
func (m *membership) settle(tx *broker.Tx, id core.ID, ack *packet.Ack) (err error) {
	switch t := m.key.target; {
	case m.left: // its group has gone, and another may have the name
	case ack.Code.Failed():
		reason := strings.TrimSpace(fmt.Sprintf("0x%02X %s", byte(ack.Code), ack.Reason))
		reason = strings.ToValidUTF8(reason[:min(len(reason), maxReasonSize)], "")
		_, err = tx.Term(t.stream, t.group, m.c.session.id, []core.ID{id}, reason)
	default:
		_, err = tx.Ack(t.stream, t.group, []core.ID{id})
	}
	if delete(m.held, id); len(m.subs) == 0 {
		m.review(tx)
	}
	return unlessGone(err)
}

// rejoin replaces a membership that Next has ended with an error, or returns why not.
func (m *membership) rejoin(tx *broker.Tx, cause error) error {
	if errors.Is(cause, broker.ErrTakenOver) {
		return &packet.Error{Code: packet.SessionTakenOver, Text: cause.Error()}
	} else if unlessGone(cause) != nil {
		return cause
	}
	if m.leave(tx, core.Unattempted); len(m.subs) == 0 {
		return nil
	}
	// All that a new stream of the same name has came after the subscription.
	info, _ := tx.Stream(m.key.target.stream)
	next, err := m.c.join(tx, m.key, core.Position{End: info.Number == m.stream})
	if err == nil {
		next.subs, m.subs = m.subs, nil
		next.review(tx)
	}
	return err
}

// unlessGone returns nil for the errors of a stream, group or consumer that was removed.
func unlessGone(err error) error {
	if errors.Is(err, core.ErrNoStream) || errors.Is(err, core.ErrNoGroup) || errors.Is(err, core.ErrNoConsumer) {
		return nil
	}
	return err
}
