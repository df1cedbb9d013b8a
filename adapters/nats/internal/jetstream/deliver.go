package jetstream

import (
	"container/list"
	"slices"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// The most that one turn of a Feed delivers.
const (
	messagesAtOnce = 512
	bytesAtOnce    = 1 << 20
)

// delivery is a consumer's Feed, and exists while there are pulls or listeners. It deals the entries out to the pulls,
// one each in rotation. A turn looks at no more pulls than it needs. push.go has the turns of a push consumer.
type delivery struct {
	*consumer
	feed      *broker.Feed
	fromGroup broker.GroupSource
	fromView  broker.ViewSource
	push      *pushing // nil for a pull consumer

	pulls  list.List // the one that is served next comes first
	noWait []*pull   // those that do not wait for messages; some may have been removed
	due    []*pull   // those whose timers have run since the last turn

	// These last for one turn.
	tx       *broker.Tx
	last     progress
	checked  []*pull // by canTake
	assigned []assignment
	refused  bool // there may be an entry that no pull could take
	caughtUp bool // no new entry follows the last one assigned
}

type assignment struct {
	inbox   Inbox
	message Message
}

// wake gives the consumer's Feed a turn, if it has one.
func (c *consumer) wake(tx *broker.Tx) {
	if c.delivery != nil {
		tx.WakeFeed(c.delivery.feed)
	}
}

func (c *consumer) startDelivery(tx *broker.Tx, push *pushing) {
	c.remember()
	d := &delivery{consumer: c, fromView: broker.ViewSource{View: c.view}, push: push}
	d.fromGroup = broker.GroupSource{Stream: c.stream, Reader: broker.Reader{Group: c.name, Consumer: natsReader}, NoAck: c.note.Config.AckPolicy == ackNone}
	// A Feed for pulls is eager so that a PONG follows the messages that the client's earlier publishes have caused.
	opts := broker.FeedOptions{Source: &d.fromGroup, Credit: d.credit, Deliver: d.finish, Eager: true}
	if push != nil {
		opts.Credit, opts.Deliver, opts.Eager = d.pushCredit, d.finishPush, false
	}
	if c.view != nil {
		opts.Source = &d.fromView
	}
	tx.As(nil, func() { d.feed = tx.StartFeed(opts) })
	c.delivery = d
}

func (c *consumer) stopDelivery(tx *broker.Tx) {
	if c.bound() {
		tx.Unschedule(c.delivery.push.heartbeat)
	}
	if c.delivery != nil {
		tx.StopFeed(c.delivery.feed)
		c.delivery = nil
	}
}

// introduceReader makes the group's NATS consumer, which a Feed would make only with the first delivery.
func (d *delivery) introduceReader(tx *broker.Tx) {
	if d.view == nil {
		tx.As(nil, func() { _, _ = tx.CreateConsumer(d.stream, d.name, natsReader) }) // the Feed's read reports any error
		tx.NoteReader(d.stream, d.fromGroup.Reader, "nats", true)
	}
}

// beginTurn reads the consumer's settings, and reports whether this delivery still serves it.
func (d *delivery) beginTurn(tx *broker.Tx) bool {
	if d.refresh(tx) != nil {
		return false
	} else if d.note.Config.DeliverSubject != d.deliverSubject {
		d.bind(tx)
		return false
	}
	d.fromView.View, d.fromGroup.NoAck = d.view, d.note.Config.AckPolicy == ackNone
	d.tx, d.last = tx, d.progress(tx)
	return true
}

func (d *delivery) logReadError(err error) {
	d.js.b.Logger().Error("a NATS consumer could not read its stream", "stream", d.stream, "consumer", d.name, "error", err)
}

// credit starts a turn, and returns how much the pulls want.
func (d *delivery) credit(tx *broker.Tx) (credit broker.Credit) {
	d.assigned, d.refused, d.caughtUp = nil, false, false
	if !d.beginTurn(tx) || d.viewPaused(tx) {
		return credit
	}
	if d.firstThatCanTake() == nil {
		d.refused = true
		return credit
	}
	for p := range d.eachPull {
		credit.Entries = min(credit.Entries+min(p.messages, messagesAtOnce), messagesAtOnce)
		credit.Bytes = min(credit.Bytes+min(p.bytes, bytesAtOnce), bytesAtOnce)
		if !p.limited {
			credit.Bytes = bytesAtOnce
		}
		if credit.Entries == messagesAtOnce {
			break
		}
	}
	credit.Accept = d.accept
	return credit
}

// firstThatCanTake returns the next pull that can be sent a message, or nil. Those before it go to the back.
func (d *delivery) firstThatCanTake() *pull {
	for range d.pulls.Len() {
		p := d.pulls.Front().Value.(*pull)
		if d.canTake(p) {
			return p
		}
		d.pulls.MoveToBack(p.place)
	}
	return nil
}

// canTake reports whether a pull can be sent a message.
func (d *delivery) canTake(p *pull) bool {
	if !p.checked {
		p.checked, p.state = true, d.js.inboxes.State(d.tx, p.inbox, d.feed)
		d.checked = append(d.checked, p)
		if d.mayUse(p.inbox.User, d.view != nil) != nil { // a reload has taken the right away
			p.endStatus = forbidden
		}
	}
	return p.state == Ready && p.messages > 0 && p.endStatus == ""
}

// accept assigns an entry to the next pull that can take it.
func (d *delivery) accept(entry core.Candidate) bool {
	m := d.messageOf(entry)
	size := int64(m.Size())
	for p := d.firstThatCanTake(); p != nil; p = d.firstThatCanTake() {
		if d.pulls.MoveToBack(p.place); !p.take(size, d.tx.Now()) {
			continue
		}
		if d.assigned == nil {
			d.assigned = make([]assignment, 0, min(p.messages, max(entry.Lag, 0), messagesAtOnce)+1)
		}
		d.assigned = append(d.assigned, assignment{p.inbox, m})
		d.last, d.caughtUp = progress{d.last.sequence + 1, entry.Ordinal}, entry.Lag == 0
		return true
	}
	d.refused = true
	return false
}

func (d *delivery) messageOf(entry core.Candidate) Message {
	from := broker.MessageOf(d.stream, entry.Entry)
	if d.note.Config.HeadersOnly {
		from.Headers, from.Payload = append(from.Headers, numberHeader("Nats-Msg-Size", uint64(len(from.Payload)))), nil
	}
	m := MessageFrom(withoutStatus(from))
	m.Reply = d.js.ackSubject(protocol.EscapeName(d.stream), protocol.EscapeName(d.name), entry, d.last.sequence+1)
	return m
}

// finish ends a turn. It sends the assigned messages only now, so that they wait for the commit of the read.
func (d *delivery) finish(tx *broker.Tx, batch broker.Batch) {
	if d.delivery != d { // credit has found the consumer deleted or changed
		return
	}
	if batch.Err != nil {
		d.logReadError(batch.Err)
	}
	if len(d.assigned) > 0 {
		d.activeAt = tx.Now()
		d.setProgress(tx, d.last)
	}
	for _, a := range d.assigned {
		d.js.inboxes.Send(tx, a.inbox, a.message)
	}
	exhausted := len(d.assigned) == 0 && !batch.Searching && !d.refused
	d.assigned = nil
	d.endPulls(tx, batch.Err, exhausted)
	d.reschedule(tx)
	if d.caughtUp && len(d.noWait) > 0 {
		d.wake(tx) // an empty turn will end those pulls
	}
}

// endPulls removes the pulls that this turn has ended, and serves those whose timers have run.
func (d *delivery) endPulls(tx *broker.Tx, readErr error, exhausted bool) {
	concerned := d.checked
	if readErr != nil {
		concerned = slices.Collect(d.eachPull)
	} else if exhausted {
		concerned = append(concerned, d.noWait...)
	}
	for _, p := range concerned {
		if p.place != nil && d.endIfOver(tx, p, readErr, exhausted) {
			d.removePull(tx, p)
		}
		p.checked = false
	}
	clear(concerned)
	for _, p := range d.due {
		if p.place != nil {
			d.onDue(tx, p)
		}
	}
	d.checked, d.due = concerned[:0], nil
	d.noWait = slices.DeleteFunc(d.noWait, func(p *pull) bool { return p.place == nil })
}

// endIfOver reports whether a pull is over, and sends it the status that says why. exhausted says that the consumer
// has nothing to deliver.
func (d *delivery) endIfOver(tx *broker.Tx, p *pull, readErr error, exhausted bool) bool {
	switch {
	case readErr != nil:
		d.endPull(tx, p, "500 "+readErr.Error())
	case p.endStatus != "":
		d.endPull(tx, p, p.endStatus)
	case p.messages == 0 || p.checked && p.state == Gone:
	case exhausted && p.noWait && (p.served || p.expiresAt == never):
		d.js.sendStatus(tx, p.inbox, "404 No Messages")
	default:
		return false
	}
	return true
}
