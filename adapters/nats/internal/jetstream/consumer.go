package jetstream

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	maxViews = 100_000
	// longestTimer keeps a stopped broker's timers from holding on to it for long. It is in milliseconds.
	longestTimer = 60_000
)

// consumer is a group, or a view that only JetStream knows. One for a group is kept only
// while it has pulls or an inactive threshold.
type consumer struct {
	js           *JetStream
	stream, name string
	note         *consumerNote // as of the latest refresh

	view      *core.View
	number    uint64       // of the view's stream
	owner     *broker.User // of the view
	delivered progress

	pulls    []*pull
	turn     int            // the place in pulls of the one that is served next
	waiter   *broker.Waiter // while there are pulls
	rounds   int            // that it has given itself in a row
	sweepAt  int64          // no pull expires or needs a heartbeat before
	activeAt int64

	timer   *time.Timer
	timerAt int64 // 0: not set
}

// consumer returns core's error if there is none with that name. A caller that may have
// given it pulls or a threshold calls rest afterwards.
func (js *JetStream) consumer(tx *broker.Tx, stream, name string) (*consumer, error) {
	return js.find(tx, stream, name, new(consumer))
}

// find is consumer with the memory for one that is not kept.
func (js *JetStream) find(tx *broker.Tx, stream, name string, spare *consumer) (*consumer, error) {
	if c := js.consumers[stream][name]; c != nil && c.refresh(tx) == nil {
		return c, nil
	}
	*spare = consumer{js: js, stream: stream, name: name, activeAt: tx.Now()}
	return spare, spare.refresh(tx)
}

// use returns an error unless the user may take the consumer's messages. A view is a tail, for which Read is enough.
func (c *consumer) use(user *broker.User, view bool) error {
	if c.view != nil && user != c.owner {
		return user.May(broker.Manage, c.stream)
	} else if view && user.Has(broker.Read, c.stream) {
		return nil
	}
	return user.May(broker.Consume, c.stream)
}

// refresh reads the consumer's settings, or ends it if it has been removed.
func (c *consumer) refresh(tx *broker.Tx) (err error) {
	if c.view == nil {
		var note string
		note, err = tx.GroupNote(c.stream, c.name, settingsNote)
		c.note = c.js.groups.parse(note)
	} else if info, _ := tx.Stream(c.stream); info.Number != c.number || tx.CheckGroup(c.stream, c.name) == nil {
		err = core.ErrNoGroup // a group has first call on a name
	}
	if err != nil {
		c.end(tx)
	}
	return err
}

// config returns the consumer's configuration as it is now.
func (c *consumer) config(tx *broker.Tx) consumerConfig {
	config := c.note.Config
	if c.view != nil {
		return config
	}
	if config.Name = protocol.EscapeName(c.name); !c.note.Native || config.Durable != "" {
		config.Durable = config.Name
	}
	config.DeliverPolicy, config.AckPolicy = cmp.Or(config.DeliverPolicy, deliverAll), cmp.Or(config.AckPolicy, ackExplicit)
	policy, _ := tx.Policy(c.stream, c.name)
	filters, _ := tx.Filter(c.stream, c.name)
	config.take(&policy, filters)
	return config
}

// progress is how many deliveries pulls have had, and the ordinal of the latest.
type progress struct{ sequence, ordinal uint64 }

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
	if c.delivered = p; c.view == nil {
		note := strconv.FormatUint(p.sequence, 10) + " " + strconv.FormatUint(p.ordinal, 10)
		_ = tx.SetGroupNote(c.stream, c.name, deliveredNote, note) // a read has just found the group
	}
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

// rest keeps the consumer and sets its timer if it has anything to wait for, and otherwise lets it go.
func (c *consumer) rest(tx *broker.Tx) {
	js, at := c.js, c.sweepAt
	if threshold := milliseconds(c.note.Config.Inactivity); threshold > 0 && (len(c.pulls) == 0 || c.activeAt+threshold < at) {
		at = c.activeAt + threshold
	} else if len(c.pulls) == 0 {
		c.forget()
		return
	}
	if !c.kept() { // its names may be parts of a subject
		c.stream, c.name = strings.Clone(c.stream), strings.Clone(c.name)
	}
	if js.consumers[c.stream] == nil {
		js.consumers[c.stream] = map[string]*consumer{}
	}
	js.consumers[c.stream][c.name] = c
	if at = min(at, tx.Now()+longestTimer); c.timerAt != 0 && c.timerAt <= at {
		return
	}
	if c.timerAt = at; c.timer == nil {
		c.timer = time.AfterFunc(duration(at-tx.Now()), func() { _, _ = js.b.Submit(c.ring) }) // a stopped broker has no timers
	} else {
		c.timer.Reset(duration(at - tx.Now()))
	}
}

func (c *consumer) kept() bool { return c.js.consumers[c.stream][c.name] == c }

func (c *consumer) forget() {
	if !c.kept() {
		return
	}
	if delete(c.js.consumers[c.stream], c.name); len(c.js.consumers[c.stream]) == 0 {
		delete(c.js.consumers, c.stream)
	}
	if c.timer.Stop(); c.view != nil {
		c.js.views--
	}
	c.timerAt = 0
}

// ring is the consumer's timer.
func (c *consumer) ring(tx *broker.Tx) {
	if c.timerAt = 0; !c.kept() || c.refresh(tx) != nil {
		return
	}
	threshold := milliseconds(c.note.Config.Inactivity)
	if threshold > 0 && c.activeAt+threshold <= tx.Now() {
		c.dropGone(tx)
		if c.activeAt = c.lastActive(tx); c.activeAt+threshold <= tx.Now() {
			_ = c.remove(tx) // refresh has found it, and what a trim cannot read stays
			return
		}
	}
	if c.waiter != nil {
		c.Wake(tx) // whose turn ends with rest
	} else {
		c.rest(tx)
	}
}

// lastActive counts the group's members on other protocols too, and the time that a worker has to acknowledge.
func (c *consumer) lastActive(tx *broker.Tx) int64 {
	if len(c.pulls) > 0 {
		return tx.Now()
	} else if c.view != nil {
		return c.activeAt
	}
	at, _ := tx.LastUsed(c.stream, c.name)
	policy, _ := tx.Policy(c.stream, c.name)
	pending, _ := tx.Pending(c.stream, c.name, core.PendingOptions{End: core.MaxID(), Count: maxCounted})
	for _, entry := range pending {
		wait := policy.AckWait
		if n := min(entry.Deliveries, int64(len(policy.Backoff))); n > 0 {
			wait += policy.Backoff[n-1]
		}
		at = max(at, min(entry.DeliveredAt+wait, tx.Now()))
	}
	return max(at, c.activeAt)
}

// remove deletes the consumer.
func (c *consumer) remove(tx *broker.Tx) error {
	if c.end(tx); c.view != nil {
		return nil
	}
	if err := tx.DestroyGroup(c.stream, c.name); err != nil {
		return err
	}
	return c.js.dropUnwanted(tx, c.stream)
}

// end tells the waiting pulls that the consumer is no more.
func (c *consumer) end(tx *broker.Tx) {
	for _, p := range c.pulls {
		c.js.status(tx, p.inbox, "409 Consumer Deleted")
	}
	tx.Cancel(c.waiter)
	c.pulls, c.waiter = nil, nil
	c.forget()
}
