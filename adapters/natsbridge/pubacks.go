package natsbridge

import (
	"encoding/json"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/adapters/internal/bridge"
)

// pubAckTimeout counts from when the remote has read a message.
const pubAckTimeout = 5 * time.Second

// JetStream's codes for the refusals that waiting does not fix.
const (
	messageTooLarge jetstream.ErrorCode = 10054
	wrongLastMsgID  jetstream.ErrorCode = 10070
	headersTooLarge jetstream.ErrorCode = 10097
)

// tooLargeToStore is the description for a message that is too large for a file store. It has no error code of its
// own.
const tooLargeToStore = "message too large"

type pubAck struct {
	Stream string              `json:"stream"`
	Seq    uint64              `json:"seq"`
	Domain string              `json:"domain"`
	Error  *jetstream.APIError `json:"error"`
}

// pubAcks matches PubAcks with receipts. Whoever removes a receipt from awaited finishes it.
type pubAcks struct {
	prefix string

	mu      sync.Mutex // guards the fields below, and each receipt's timeout
	awaited map[string]*receipt
	count   uint64
}

func listenForPubAcks(c *connection) (*pubAcks, error) {
	p := &pubAcks{prefix: c.nc.NewInbox() + ".", awaited: map[string]*receipt{}}
	if _, err := c.nc.Subscribe(p.prefix+"*", p.receive); err != nil {
		return nil, err
	}
	return p, c.flush()
}

// expect returns the subject for a receipt's answer.
func (p *pubAcks) expect(r *receipt) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count++
	r.inbox = p.prefix + strconv.FormatUint(p.count, 36)
	p.awaited[r.inbox] = r
	return r.inbox
}

// take returns nil if the receipt has had its answer.
func (p *pubAcks) take(inbox string) *receipt {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.awaited[inbox]
	delete(p.awaited, inbox)
	if r != nil && r.timeout != nil {
		r.timeout.Stop()
	}
	return r
}

func (p *pubAcks) startTimeout(r *receipt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.awaited[r.inbox] == nil {
		return
	}
	r.timeout = time.AfterFunc(pubAckTimeout, func() {
		if p.take(r.inbox) != nil {
			r.finish(r.notNow("no PubAck came; perhaps the subject has subscribers and no stream"))
		}
	})
}

func (p *pubAcks) receive(msg *nats.Msg) {
	var ack pubAck
	noResponders := len(msg.Data) == 0 && msg.Header.Get(statusHeader) == "503"
	if !noResponders && (json.Unmarshal(msg.Data, &ack) != nil || ack.Stream == "" && ack.Error == nil) {
		return // a subscriber has replied, and the stream still may
	}
	r := p.take(msg.Subject)
	if r == nil {
		return
	}
	r.ack = ack
	switch {
	case noResponders:
		r.finish(r.notNow("no stream there has the subject"))
	case ack.Error == nil && ack.Seq > 0:
		r.finish(nil)
	case ack.Error == nil:
		r.finish(r.notNow("the PubAck has no sequence number"))
	case ack.Error.ErrorCode == messageTooLarge, ack.Error.ErrorCode == headersTooLarge, ack.Error.Description == tooLargeToStore:
		r.finish(r.tooLarge(errors.New(ack.Error.Description)))
	case ack.Error.ErrorCode == wrongLastMsgID && r.chained:
		r.finish(bridge.ErrOutOfTurn)
	default:
		r.finish(r.notNow(ack.Error.Description))
	}
}
