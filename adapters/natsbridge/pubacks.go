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
func (p *pubAcks) expect(f *receipt) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count++
	f.inbox = p.prefix + strconv.FormatUint(p.count, 36)
	p.awaited[f.inbox] = f
	return f.inbox
}

// take returns nil if the receipt has had its answer.
func (p *pubAcks) take(inbox string) *receipt {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.awaited[inbox]
	delete(p.awaited, inbox)
	if f != nil && f.timeout != nil {
		f.timeout.Stop()
	}
	return f
}

func (p *pubAcks) startTimeout(f *receipt) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.awaited[f.inbox] == nil {
		return
	}
	f.timeout = time.AfterFunc(pubAckTimeout, func() {
		if p.take(f.inbox) != nil {
			f.finish(f.notNow("no PubAck came; perhaps the subject has subscribers and no stream"))
		}
	})
}

func (p *pubAcks) receive(msg *nats.Msg) {
	var ack pubAck
	noResponders := len(msg.Data) == 0 && msg.Header.Get(statusHeader) == "503"
	if !noResponders && (json.Unmarshal(msg.Data, &ack) != nil || ack.Stream == "" && ack.Error == nil) {
		return // a subscriber has replied, and the stream still may
	}
	f := p.take(msg.Subject)
	if f == nil {
		return
	}
	f.ack = ack
	switch {
	case noResponders:
		f.finish(f.notNow("no stream there has the subject"))
	case ack.Error == nil && ack.Seq > 0:
		f.finish(nil)
	case ack.Error == nil:
		f.finish(f.notNow("the PubAck has no sequence number"))
	case ack.Error.ErrorCode == messageTooLarge, ack.Error.ErrorCode == headersTooLarge, ack.Error.Description == tooLargeToStore:
		f.finish(f.tooLarge(errors.New(ack.Error.Description)))
	case ack.Error.ErrorCode == wrongLastMsgID && f.chained:
		f.finish(bridge.ErrOutOfTurn)
	default:
		f.finish(f.notNow(ack.Error.Description))
	}
}
