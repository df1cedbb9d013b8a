package jetstream

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

const forbidden = "403 Permissions Violation"

// sweepEvery is the longest time between two looks for pulls whose clients have gone.
const sweepEvery = time.Minute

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
	if len(c.pulls) >= maxWaiting {
		c.removeGone(tx)
	}
	if refusal == "" && len(c.pulls) >= maxWaiting {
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
	if len(c.pulls) == 0 {
		c.sweepAt = deadline(tx.Now(), sweepEvery)
	}
	c.pulls = append(c.pulls, p)
	c.activeAt, c.sweepAt = tx.Now(), min(c.sweepAt, p.expiresAt, p.heartbeatAt)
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
	js.inboxes.Send(tx, inbox, Message{Subject: inbox.Subject, Header: protocol.AppendHeader(nil, status, headers)})
}

// endPull sends a pull its last status, with how much it still wanted.
func (c *consumer) endPull(tx *broker.Tx, p *pull, status string) {
	c.js.sendStatus(tx, p.inbox, status, numberHeader("Nats-Pending-Messages", uint64(p.messages)), numberHeader("Nats-Pending-Bytes", uint64(p.bytes)))
}

func numberHeader(name string, n uint64) broker.Header {
	return broker.Header{Name: name, Value: strconv.FormatUint(n, 10)}
}

// removePulls removes the pulls for which isOver reports true. The rotation keeps its place among the others.
func (c *consumer) removePulls(tx *broker.Tx, isOver func(*pull) bool) {
	i, next := 0, c.nextPull
	c.pulls = slices.DeleteFunc(c.pulls, func(p *pull) bool {
		i++
		if !isOver(p) {
			return false
		}
		if i <= next {
			c.nextPull--
		}
		c.activeAt = tx.Now()
		return true
	})
}

// removeGone removes the pulls whose inboxes have no subscriber. A worker that stops gives no other sign.
func (c *consumer) removeGone(tx *broker.Tx) {
	c.removePulls(tx, func(p *pull) bool { return c.js.inboxes.State(tx, p.inbox, c.delivery.feed) == Gone })
}

// sweep ends the pulls that have expired, and sends the heartbeats that are due.
func (c *consumer) sweep(tx *broker.Tx) {
	c.removeGone(tx)
	c.sweepAt = deadline(tx.Now(), sweepEvery)
	c.removePulls(tx, func(p *pull) bool {
		if p.expiresAt <= tx.Now() {
			c.endPull(tx, p, "408 Request Timeout")
			return true
		} else if p.heartbeatAt <= tx.Now() {
			last := c.progress(tx)
			c.js.sendStatus(tx, p.inbox, "100 Idle Heartbeat", numberHeader("Nats-Last-Consumer", last.sequence), numberHeader("Nats-Last-Stream", last.ordinal))
			p.heartbeatAt = deadline(tx.Now(), p.heartbeat)
		}
		c.sweepAt = min(c.sweepAt, p.expiresAt, p.heartbeatAt)
		return false
	})
}
