package jetstream

import (
	"bytes"
	"cmp"
	"container/list"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

const (
	forbidden      = "403 Permissions Violation"
	idleHeartbeat  = "100 Idle Heartbeat"
	serverShutdown = "409 Server Shutdown"
)

// checkEvery is the longest time between two checks of whether a pull's client has gone.
const checkEvery = time.Minute

// pull is a request for messages that is waiting.
type pull struct {
	inbox    Inbox
	messages int64 // that it still wants
	bytes    int64 // that it can still take, if it is limited
	limited  bool
	noWait   bool
	served   bool // it has had a message

	expiresAt   int64
	heartbeat   time.Duration
	heartbeatAt int64

	place *list.Element // in delivery.pulls; nil once it has been removed
	timer *broker.Timer // for its expiry or its heartbeat

	// These last for one turn of the Feed.
	checked   bool // state is known, and the user's right has been checked
	state     InboxState
	endStatus string // the status that ends the pull, or ""
}

type pullRequest struct {
	Batch     int64         `json:"batch"`
	MaxBytes  int64         `json:"max_bytes"`
	NoWait    bool          `json:"no_wait"`
	Expires   time.Duration `json:"expires"`
	Heartbeat time.Duration `json:"idle_heartbeat"`
}

func (js *JetStream) pull(tx *broker.Tx, stream, name string, inbox Inbox, body []byte) Outcome {
	c, outcome := js.usable(tx, stream, name, new(consumer))
	if outcome == Denied {
		js.sendStatus(tx, inbox, forbidden)
	}
	if c == nil || inbox.Subject == "" {
		return outcome
	}
	asked, refusal := parsePull(body, &c.note.Config)
	maxWaiting := cmp.Or(c.note.Config.MaxWaiting, defaultMaxWaiting)
	if c.waiting() >= maxWaiting {
		c.removeGone(tx)
	}
	switch {
	case c.note.Config.DeliverSubject != "":
		refusal = pushBased
	case js.stopping:
		refusal = serverShutdown
	case refusal == "" && c.waiting() >= maxWaiting:
		refusal = "409 Exceeded MaxWaiting"
	}
	if refusal != "" {
		js.sendStatus(tx, inbox, refusal)
		return Done
	}
	inbox.Subject = strings.Clone(inbox.Subject)
	p := &pull{
		inbox: inbox, messages: max(asked.Batch, 1), bytes: max(asked.MaxBytes, 0), limited: asked.MaxBytes > 0, noWait: asked.NoWait,
		expiresAt: deadline(tx.Now(), asked.Expires), heartbeat: asked.Heartbeat, heartbeatAt: deadline(tx.Now(), asked.Heartbeat),
	}
	if c.deliverSubject != "" { // it has just stopped being a push consumer
		c.bind(tx)
	}
	if c.delivery == nil {
		c.startDelivery(tx, nil)
	}
	c.delivery.addPull(tx, p)
	c.delivery.introduceReader(tx)
	c.activeAt = tx.Now()
	c.reschedule(tx)
	c.wake(tx)
	tx.Step()
	return Done
}

// parsePull returns a status if the request is refused.
func parsePull(body []byte, config *consumerConfig) (asked pullRequest, refusal string) {
	var err error
	body = bytes.TrimSpace(body)
	if len(body) > maxRequestSize {
		return asked, "400 Bad Request"
	} else if bytes.HasPrefix(body, []byte("{")) {
		err = decode(body, &asked, badRequest)
	} else if len(body) > 0 {
		asked.Batch, err = strconv.ParseInt(string(body), 10, 64)
	}
	switch {
	case err != nil:
		return asked, "400 Bad Request - " + err.Error()
	case asked.Expires > 0 && asked.Heartbeat > asked.Expires/2:
		return asked, "400 Bad Request - heartbeat value too large"
	case config.MaxBatch > 0 && asked.Batch > config.MaxBatch:
		return asked, fmt.Sprint("409 Exceeded MaxRequestBatch of ", config.MaxBatch)
	case config.MaxExpires > 0 && asked.Expires > config.MaxExpires:
		return asked, fmt.Sprint("409 Exceeded MaxRequestExpires of ", config.MaxExpires)
	case config.MaxBytes > 0 && asked.MaxBytes > config.MaxBytes:
		return asked, fmt.Sprint("409 Exceeded MaxRequestMaxBytes of ", config.MaxBytes)
	}
	return asked, ""
}

// take counts a message against the pull. If the message is too large, it marks the pull as over and returns false.
func (p *pull) take(size, now int64) bool {
	if p.limited && size > p.bytes {
		p.endStatus = "409 Message Size Exceeds MaxBytes"
		return false
	}
	p.messages--
	p.served, p.heartbeatAt = true, deadline(now, p.heartbeat)
	if p.limited {
		p.bytes -= size
		if p.bytes == 0 {
			p.messages = 0
		} else if p.messages == 0 {
			p.endStatus = "409 Batch Completed"
		}
	}
	return true
}

func (js *JetStream) sendStatus(tx *broker.Tx, inbox Inbox, status string, headers ...broker.Header) {
	js.inboxes.Send(tx, inbox, statusMessage(inbox.Subject, status, headers))
}

func statusMessage(subject, status string, headers []broker.Header) Message {
	return Message{Subject: subject, Header: protocol.AppendHeader(nil, status, headers)}
}

// endPull sends a pull its last status, with how much it still wanted.
func (c *consumer) endPull(tx *broker.Tx, p *pull, status string) {
	c.js.sendStatus(tx, p.inbox, status, numberHeader("Nats-Pending-Messages", uint64(p.messages)), numberHeader("Nats-Pending-Bytes", uint64(p.bytes)))
}

func numberHeader(name string, n uint64) broker.Header {
	return broker.Header{Name: name, Value: strconv.FormatUint(n, 10)}
}

// eachPull yields the waiting pulls. The loop may remove the one that it is given.
func (c *consumer) eachPull(yield func(*pull) bool) {
	if c.delivery == nil {
		return
	}
	for place := c.delivery.pulls.Front(); place != nil; {
		p := place.Value.(*pull)
		if place = place.Next(); !yield(p) {
			return
		}
	}
}

func (d *delivery) addPull(tx *broker.Tx, p *pull) {
	if p.place = d.pulls.PushBack(p); p.noWait {
		d.noWait = append(d.noWait, p)
	}
	d.setTimer(tx, p)
}

func (d *delivery) removePull(tx *broker.Tx, p *pull) {
	d.pulls.Remove(p.place)
	tx.Unschedule(p.timer)
	p.place, d.activeAt = nil, tx.Now()
}

// setTimer has onDue called at the pull's next deadline. That is at the end of a turn, so that the pull first gets
// any message that is there.
func (d *delivery) setTimer(tx *broker.Tx, p *pull) {
	tx.As(nil, func() {
		p.timer = tx.Schedule(min(p.expiresAt, p.heartbeatAt, deadline(tx.Now(), checkEvery)), func(tx *broker.Tx) {
			d.due = append(d.due, p)
			tx.WakeFeed(d.feed)
		})
	})
}

// onDue ends a pull if it has expired or its client has gone, and otherwise sends any heartbeat that is due.
func (d *delivery) onDue(tx *broker.Tx, p *pull) {
	switch {
	case d.isGone(tx, p):
		d.removePull(tx, p)
		return
	case p.expiresAt <= tx.Now():
		d.endPull(tx, p, "408 Request Timeout")
		d.removePull(tx, p)
		return
	case p.heartbeatAt <= tx.Now():
		d.js.sendStatus(tx, p.inbox, idleHeartbeat, d.progress(tx).headers()...)
		p.heartbeatAt = deadline(tx.Now(), p.heartbeat)
	}
	d.setTimer(tx, p)
}

// isGone reports whether a pull's inbox has no subscriber. A worker that stops gives no other sign.
func (d *delivery) isGone(tx *broker.Tx, p *pull) bool {
	return d.js.inboxes.State(tx, p.inbox, d.feed) == Gone
}

// removeGone removes the pulls whose clients have gone.
func (c *consumer) removeGone(tx *broker.Tx) {
	for p := range c.eachPull {
		if c.delivery.isGone(tx, p) {
			c.delivery.removePull(tx, p)
		}
	}
	if c.delivery != nil && !c.bound() && c.waiting() == 0 {
		c.wake(tx) // the turn ends with reschedule
	}
}
