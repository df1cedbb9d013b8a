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

// JetStream's codes for the refusals that waiting does not cure.
const (
	messageTooLarge jetstream.ErrorCode = 10054
	wrongLastMsgID  jetstream.ErrorCode = 10070
	headersTooLarge jetstream.ErrorCode = 10097
)

// tooLargeToStore is the description for a message over what a file store can hold.
// Its code is that of any failure to store.
const tooLargeToStore = "message too large"

type pubAck struct {
	Stream string              `json:"stream"`
	Seq    uint64              `json:"seq"`
	Domain string              `json:"domain"`
	Error  *jetstream.APIError `json:"error"`
}

// pubAcks gives flights their answers. Whoever takes one out of awaited finishes it.
type pubAcks struct {
	prefix string

	mu      sync.Mutex // guards the fields below, and each flight's clock
	awaited map[string]*flight
	count   uint64
}

func listenForPubAcks(c *connection) (*pubAcks, error) {
	p := &pubAcks{prefix: c.nc.NewInbox() + ".", awaited: map[string]*flight{}}
	if _, err := c.nc.Subscribe(p.prefix+"*", p.receive); err != nil {
		return nil, err
	}
	return p, c.flush()
}

// expect returns the subject for a flight's answer.
func (p *pubAcks) expect(f *flight) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.count++
	f.inbox = p.prefix + strconv.FormatUint(p.count, 36)
	p.awaited[f.inbox] = f
	return f.inbox
}

// take returns nil if the flight has had its answer.
func (p *pubAcks) take(inbox string) *flight {
	p.mu.Lock()
	defer p.mu.Unlock()
	f := p.awaited[inbox]
	if delete(p.awaited, inbox); f != nil && f.clock != nil {
		f.clock.Stop()
	}
	return f
}

func (p *pubAcks) startClock(f *flight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.awaited[f.inbox] == nil {
		return
	}
	f.clock = time.AfterFunc(pubAckTimeout, func() {
		if p.take(f.inbox) != nil {
			f.finish(f.notNow("no PubAck came; perhaps the subject has subscribers and no stream"))
		}
	})
}

func (p *pubAcks) receive(msg *nats.Msg) {
	var ack pubAck
	unheard := len(msg.Data) == 0 && msg.Header.Get(statusHeader) == "503"
	if !unheard && (json.Unmarshal(msg.Data, &ack) != nil || ack.Stream == "" && ack.Error == nil) {
		return // a subscriber has replied, and the stream still may
	}
	f := p.take(msg.Subject)
	if f == nil {
		return
	}
	switch f.ack = ack; {
	case unheard:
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
