package jetstream

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const maxViews = 100_000

// consumer is a group, or a view that only JetStream knows. A group's consumer stays in JetStream.consumers only while
// it has pulls, a deliver subject or an inactive threshold.
type consumer struct {
	js           *JetStream
	stream, name string
	note         *consumerNote // as of the latest refresh

	// These are for a view.
	view         *core.View
	streamNumber uint64 // tells the stream from a later one with the same name
	owner        *broker.User
	delivered    progress

	delivery *delivery // nil while there is no pull and no listener
	activeAt int64

	// These are for a push consumer.
	deliverSubject string // its key in JetStream.pushers, as of the latest bind
	recheckAt      int64  // when to call bind again, or never
	senderBarred   bool   // as of the latest call of maySend

	timer   *broker.Timer // for the inactive threshold, recheckAt and the end of a view's pause; or nil
	timerAt int64
}

// consumer returns core's error if there is no such consumer. It checks no right. A caller that gives the consumer
// pulls or a threshold must call reschedule.
func (js *JetStream) consumer(tx *broker.Tx, stream, name string) (*consumer, error) {
	return js.find(tx, stream, name, new(consumer))
}

// find is like consumer, but uses spare for a consumer that is not in memory. That saves each ack an allocation.
func (js *JetStream) find(tx *broker.Tx, stream, name string, spare *consumer) (*consumer, error) {
	if c := js.consumers[stream][name]; c != nil && c.refresh(tx) == nil {
		return c, nil
	}
	*spare = consumer{js: js, stream: stream, name: name, activeAt: tx.Now(), recheckAt: never}
	return spare, spare.refresh(tx)
}

// usable finds the consumer for a pull or an acknowledgement. It returns nil unless the Outcome is Done.
func (js *JetStream) usable(tx *broker.Tx, stream, name string, spare *consumer) (*consumer, Outcome) {
	c, missing := js.find(tx, stream, name, spare)
	if c.mayUse(tx.User(), missing != nil || c.view != nil) != nil {
		return nil, Denied
	} else if missing != nil {
		return nil, Ignored
	}
	return c, Done
}

// mayUse checks that a user may take the consumer's messages. Read is enough for a view, as it is for a tail. Another
// user's view needs Manage.
func (c *consumer) mayUse(user *broker.User, asView bool) error {
	if c.view != nil && user != c.owner {
		return user.May(broker.Manage, c.stream)
	} else if asView && user.Has(broker.Read, c.stream) {
		return nil
	}
	return user.May(broker.Consume, c.stream)
}

// refresh reads the consumer's settings, or ends the consumer if its group or stream has been removed. It checks no
// right, because a refusal for one user must not end the pulls of others.
func (c *consumer) refresh(tx *broker.Tx) (err error) {
	engine := tx.Unchecked()
	if c.view == nil {
		var note string
		note, err = engine.GroupNote(c.stream, c.name, settingsNote)
		c.note = c.js.consumerNotes.parse(note)
	} else if info, _ := engine.Stream(c.stream); info.Number != c.streamNumber || engine.CheckGroup(c.stream, c.name) == nil {
		err = core.ErrNoGroup // a group takes the name from a view
	}
	if err != nil {
		c.end(tx)
	}
	return err
}

// config returns the consumer's current configuration.
func (c *consumer) config(tx *broker.Tx) consumerConfig {
	config := c.note.Config
	if c.view != nil {
		return config
	}
	config.Name = protocol.EscapeName(c.name)
	if !c.note.Native || config.Durable != "" {
		config.Durable = config.Name
	}
	config.DeliverPolicy, config.AckPolicy = cmp.Or(config.DeliverPolicy, deliverAll), cmp.Or(config.AckPolicy, ackExplicit)
	policy, _ := tx.Policy(c.stream, c.name)
	filters, _ := tx.Filter(c.stream, c.name)
	config.setFromGroup(&policy, filters)
	config.PauseUntil = c.groupPausedUntil(tx)
	return config
}

// progress is the number of deliveries over NATS, and the ordinal of the latest entry delivered.
type progress struct{ sequence, ordinal uint64 }

// headers returns those of a heartbeat.
func (p progress) headers() []broker.Header {
	return []broker.Header{numberHeader("Nats-Last-Consumer", p.sequence), numberHeader("Nats-Last-Stream", p.ordinal)}
}

func (c *consumer) progress(tx *broker.Tx) (p progress) {
	if c.view != nil {
		return c.delivered
	}
	note, _ := tx.GroupNote(c.stream, c.name, deliveredNote)
	sequence, ordinal, _ := strings.Cut(note, " ")
	p.sequence, _ = strconv.ParseUint(sequence, 10, 64)
	p.ordinal, _ = strconv.ParseUint(ordinal, 10, 64)
	return p
}

func (c *consumer) setProgress(tx *broker.Tx, p progress) {
	if c.view != nil {
		c.delivered = p
		return
	}
	note := strconv.FormatUint(p.sequence, 10) + " " + strconv.FormatUint(p.ordinal, 10)
	_ = tx.SetGroupNote(c.stream, c.name, deliveredNote, note) // a read has just found the group
}

func (js *JetStream) consumerNames(tx *broker.Tx, stream string) []string {
	names, _ := tx.GroupNames(stream)
	for name, c := range js.consumers[stream] {
		if c.view != nil && c.refresh(tx) == nil {
			names = append(names, name)
		}
	}
	return names
}

// waiting returns the number of pulls.
func (c *consumer) waiting() int {
	if c.delivery == nil {
		return 0
	}
	return c.delivery.pulls.Len()
}

// reschedule keeps the consumer in memory if it has pulls, a deliver subject or an inactive threshold, and sets its
// timer. Otherwise it forgets the consumer. It stops the Feed if no pull or listener is left.
func (c *consumer) reschedule(tx *broker.Tx) {
	at := min(c.inactiveAt(), c.recheckAt)
	if c.viewPaused(tx) {
		at = min(at, c.viewPausedUntil())
	}
	if c.waiting() == 0 && !c.bound() {
		c.stopDelivery(tx)
	}
	if at == never && c.delivery == nil && c.deliverSubject == "" {
		c.forget(tx)
		return
	}
	c.remember()
	if at != never && (c.timer == nil || at < c.timerAt) {
		tx.Unschedule(c.timer)
		tx.As(nil, func() { c.timer, c.timerAt = tx.Schedule(at, c.onTimer), at })
	}
}

func (c *consumer) inactiveAt() int64 {
	if c.bound() {
		return never
	}
	return deadline(max(c.activeAt, c.viewPausedUntil()), c.note.Config.Inactivity)
}

func (c *consumer) inMemory() bool { return c.js.consumers[c.stream][c.name] == c }

func (c *consumer) remember() {
	if c.inMemory() {
		return
	}
	c.stream, c.name = strings.Clone(c.stream), strings.Clone(c.name) // they may be parts of a subject
	if c.js.consumers[c.stream] == nil {
		c.js.consumers[c.stream] = map[string]*consumer{}
	}
	c.js.consumers[c.stream][c.name] = c
}

func (c *consumer) forget(tx *broker.Tx) {
	if !c.inMemory() {
		return
	}
	delete(c.js.consumers[c.stream], c.name)
	if len(c.js.consumers[c.stream]) == 0 {
		delete(c.js.consumers, c.stream)
	}
	if c.view != nil {
		c.js.views--
	}
	c.dropDeliverSubject()
	tx.Unschedule(c.timer)
	c.timer = nil
}

// onTimer removes the consumer if it has been inactive for too long, and otherwise lets it deliver what it can.
func (c *consumer) onTimer(tx *broker.Tx) {
	c.timer = nil
	if c.refresh(tx) != nil {
		return
	}
	c.bind(tx)
	if c.view != nil {
		c.wake(tx) // its pause may have ended
	}
	if c.inactiveAt() <= tx.Now() {
		c.removeGone(tx)
		c.activeAt = c.lastActive(tx)
	}
	if c.inactiveAt() <= tx.Now() {
		_ = c.remove(tx) // the group exists, and entries that a trim cannot read stay in the stream
	} else {
		c.reschedule(tx)
	}
}

// lastActive returns when the consumer was last in use. The group's members on other protocols count, and so does
// the time that a worker has to acknowledge.
func (c *consumer) lastActive(tx *broker.Tx) int64 {
	if c.waiting() > 0 {
		return tx.Now()
	} else if c.view != nil {
		return c.activeAt
	}
	at, _ := tx.LastUsed(c.stream, c.name)
	policy, _ := tx.Policy(c.stream, c.name)
	pending, _ := tx.Pending(c.stream, c.name, core.PendingOptions{End: core.MaxID(), Count: maxCounted})
	for _, entry := range pending {
		if entry.Consumer == natsReader && c.deliverSubject != "" {
			continue // its listener is known to be gone
		}
		wait := policy.AckWait
		if n := min(entry.Deliveries, int64(len(policy.Backoff))); n > 0 {
			wait += policy.Backoff[n-1]
		}
		at = max(at, min(entry.DeliveredAt+wait, tx.Now()))
	}
	return max(at, c.activeAt)
}

// remove deletes the consumer, and its group if it has one.
func (c *consumer) remove(tx *broker.Tx) error {
	c.end(tx)
	if c.view != nil {
		return nil
	}
	if err := tx.DestroyGroup(c.stream, c.name); err != nil {
		return err
	}
	return c.js.dropUnwanted(tx, c.stream)
}

// end tells the waiting pulls that the consumer has been deleted, and forgets it.
func (c *consumer) end(tx *broker.Tx) {
	c.endDelivery(tx, "409 Consumer Deleted")
	c.forget(tx)
}

// endDelivery sends a status to the waiting pulls, and stops the Feed.
func (c *consumer) endDelivery(tx *broker.Tx, status string) {
	for p := range c.eachPull {
		c.js.sendStatus(tx, p.inbox, status)
		c.delivery.removePull(tx, p)
	}
	c.stopDelivery(tx)
}
