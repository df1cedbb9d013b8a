package jetstream

import (
	"slices"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const pushBased = "409 Consumer is push based"

// maxSharingSubject is the most consumers with one deliver subject. A subscription starts them all in one step.
const maxSharingSubject = 10_000

// recheckEvery is how often a consumer looks whether a reload has given its listener or its sender a missing right.
const recheckEvery = 5 * time.Second

// Target is where a push consumer delivers. A listener is a subscription to exactly Subject, in the queue group
// Queue, whose user the consumer allows. Other matching subscriptions of such users get copies.
type Target struct {
	Subject, Queue string
	consumer       *consumer
}

// Allows reports whether a user may take the consumer's messages.
func (t Target) Allows(user *broker.User) bool {
	return t.consumer.mayUse(user, t.consumer.view != nil) == nil
}

func (c *consumer) target() Target {
	return Target{c.note.Config.DeliverSubject, c.note.Config.DeliverGroup, c}
}

// pushing is the state of a push consumer's delivery, which exists while it has a listener.
type pushing struct {
	flow       flowControl
	rate       rateLimit
	introduced bool          // the group knows of its NATS reader
	sentAt     int64         // when the latest message or heartbeat was sent
	heartbeat  *broker.Timer // or nil

	// These last for one turn.
	state    InboxState
	room     int64 // how many messages the listeners will take, requests of flow control included
	messages []Message
}

// bound reports whether the consumer is pushing to a listener.
func (c *consumer) bound() bool { return c.delivery != nil && c.delivery.push != nil }

// listeners returns Ready if the consumer has a listener, with room or not.
func (c *consumer) listeners(tx *broker.Tx) InboxState {
	if c.note.Config.DeliverSubject == "" || c.js.stopping {
		return Gone
	}
	state, _ := c.room(tx, nil)
	return state
}

// room is Inboxes.Listeners, except that every listener is Forbidden while the consumer may not send.
func (c *consumer) room(tx *broker.Tx, feed *broker.Feed) (InboxState, int64) {
	state, room := c.js.inboxes.Listeners(tx, c.target(), feed)
	if state != Gone && !c.maySend() {
		return Forbidden, 0
	}
	return state, room
}

// maySend reports false if a reload has taken the deliver subject from the user who set it. That user could otherwise
// go on sending to it through the stream. One who has been removed cannot, so the consumer outlives that user.
func (c *consumer) maySend() bool {
	b, sender, to := c.js.b, c.note.Sender, c.note.Config.DeliverSubject
	barred := protocol.InboxToken(to) == "" && b.HasUser(sender) && b.User(sender).MayPublish(to) != nil
	if barred && !c.senderBarred {
		b.Logger().Warn("a push consumer waits, because the user who set its deliver subject may no longer publish there",
			"stream", c.stream, "consumer", c.name, "user", sender, "subject", to)
	}
	c.senderBarred = barred
	return !barred
}

// Subscribed tells the push consumers that deliver to a subject of a new subscription to it. It reports whether there
// are any.
func (js *JetStream) Subscribed(tx *broker.Tx, subject string) bool {
	consumers := slices.Clone(js.pushers[subject]) // the loop may remove some
	for _, c := range consumers {
		if c.refresh(tx) == nil {
			c.bind(tx)
		}
	}
	return len(consumers) > 0
}

// Unsubscribed is Subscribed for a subscription that has ended. It may be called from Inboxes.Push.
func (js *JetStream) Unsubscribed(tx *broker.Tx, subject string) {
	for _, c := range js.pushers[subject] {
		c.wake(tx)
	}
}

// IsDeliverSubject reports whether any push consumer delivers to a subject.
func (js *JetStream) IsDeliverSubject(subject string) bool { return js.pushers[subject] != nil }

// DeliversTo reports whether a subject is the deliver subject of a consumer that allows the user.
func (js *JetStream) DeliversTo(user *broker.User, subject string) bool {
	return slices.ContainsFunc(js.pushers[subject], func(c *consumer) bool { return c.target().Allows(user) })
}

// bind makes a consumer's delivery agree with its deliver subject and its listeners. It changes nothing durable.
func (c *consumer) bind(tx *broker.Tx) {
	if subject := c.note.Config.DeliverSubject; subject != c.deliverSubject {
		c.endDelivery(tx, pushBased)
		c.dropDeliverSubject()
		if c.js.forgetSomeRemoved(tx); subject != "" {
			c.deliverSubject, c.js.pushers[subject] = subject, append(c.js.pushers[subject], c)
		}
	} else if subject == "" {
		return
	}
	state := c.listeners(tx)
	switch listens := state == Ready; {
	case listens && c.bound():
		c.wake(tx) // the listener may be a new one, with room
	case listens:
		c.startDelivery(tx, &pushing{sentAt: tx.Now(), flow: flowControl{window: firstWindow}})
		c.delivery.setHeartbeat(tx)
	case c.bound():
		c.stopDelivery(tx)
		c.activeAt = tx.Now()
	}
	if c.recheckAt = never; state == Forbidden {
		c.recheckAt = deadline(tx.Now(), recheckEvery)
	}
	c.reschedule(tx)
}

// dropDeliverSubject takes the consumer out of JetStream.pushers, if it is there.
func (c *consumer) dropDeliverSubject() {
	pushers, subject := c.js.pushers, c.deliverSubject
	if c.deliverSubject = ""; len(pushers[subject]) <= 1 {
		delete(pushers, subject)
	} else {
		pushers[subject] = slices.DeleteFunc(pushers[subject], func(other *consumer) bool { return other == c })
	}
}

// forgetSomeRemoved refreshes two push consumers at random. One without a listener is not told when its stream or
// group is removed, so each new consumer pays for finding those that are gone.
func (js *JetStream) forgetSomeRemoved(tx *broker.Tx) {
	left := 2
	for _, consumers := range js.pushers {
		if c := consumers[0]; c.view == nil && c.delivery == nil {
			_ = c.refresh(tx) // an error means that it has been forgotten
		}
		if left--; left == 0 {
			return
		}
	}
}

// pushCredit starts a turn, and returns how much the listeners can take.
func (d *delivery) pushCredit(tx *broker.Tx) (credit broker.Credit) {
	if !d.beginTurn(tx) {
		return credit
	}
	d.push.state, d.push.room = d.room(tx, d.feed)
	if d.mustWait() || d.viewPaused(tx) || d.js.stopping {
		return credit
	}
	return broker.Credit{Entries: min(d.push.room, messagesAtOnce), Accept: d.acceptPushed}
}

// mustWait reports whether flow control or the rate limit holds the next message back.
func (d *delivery) mustWait() bool {
	return d.push.flow.stalled() || d.push.rate.nextAt(d.note.Config.RateLimit) > d.tx.Now()
}

// acceptPushed adds an entry to the turn's messages, and after it any request of flow control that it causes.
func (d *delivery) acceptPushed(entry core.Candidate) bool {
	p := d.push
	if d.mustWait() || int64(len(p.messages)) >= p.room {
		return false
	}
	m := d.messageOf(entry)
	p.messages, d.last = append(p.messages, m), progress{d.last.sequence + 1, entry.Ordinal}
	p.rate.spend(d.tx.Now(), m.Size(), d.note.Config.RateLimit)
	if d.note.Config.FlowControl && p.flow.count(int64(len(d.deliverSubject)+m.Size())) {
		p.messages = append(p.messages, d.flowRequest())
	}
	return true
}

// finishPush ends a turn. It sends the messages only now, so that they wait for the commit of the read.
func (d *delivery) finishPush(tx *broker.Tx, batch broker.Batch) {
	if d.delivery != d { // pushCredit has found the consumer deleted or changed
		return
	}
	p := d.push
	if !p.introduced {
		p.introduced = true
		d.introduceReader(tx)
	}
	if len(p.messages) > 0 {
		d.setProgress(tx, d.last)
		d.js.inboxes.Push(tx, d.target(), d.feed, p.messages)
		p.messages, p.sentAt = nil, tx.Now()
	}
	if batch.Err != nil { // the Feed has ended, and the consumer's timer starts another
		d.logReadError(batch.Err)
		d.stopDelivery(tx)
		d.activeAt, d.recheckAt = tx.Now(), deadline(tx.Now(), recheckEvery)
		d.reschedule(tx)
	} else if p.state == Gone || p.state == Forbidden {
		d.bind(tx)
	} else if at := p.rate.nextAt(d.note.Config.RateLimit); at > tx.Now() {
		d.recheckAt = at
		d.reschedule(tx)
	}
}

// setHeartbeat has onHeartbeat called when the consumer will have been silent for its idle_heartbeat.
func (d *delivery) setHeartbeat(tx *broker.Tx) {
	if at := deadline(d.push.sentAt, d.note.Config.Heartbeat); at != never {
		tx.As(nil, func() { d.push.heartbeat = tx.Schedule(at, d.onHeartbeat) })
	}
}

func (d *delivery) onHeartbeat(tx *broker.Tx) {
	p := d.push
	if deadline(p.sentAt, d.note.Config.Heartbeat) <= tx.Now() {
		p.sentAt = tx.Now()
		headers := d.progress(tx).headers()
		if p.flow.awaited != "" {
			headers = append(headers, broker.Header{Name: "Nats-Consumer-Stalled", Value: p.flow.awaited})
		}
		switch state, _ := d.room(tx, d.feed); state {
		case Ready:
			d.js.inboxes.Push(tx, d.target(), d.feed, []Message{statusMessage(d.deliverSubject, idleHeartbeat, headers)})
		case Gone, Forbidden:
			d.wake(tx) // the turn ends the delivery
		case Full: // the client has enough to read
		}
	}
	d.setHeartbeat(tx)
}
