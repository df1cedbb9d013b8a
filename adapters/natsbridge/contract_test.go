package natsbridge

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestContract(t *testing.T) {
	t.Parallel()
	for name, jetStream := range map[string]bool{"core": false, "JetStream": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			adaptertest.Run(t, adaptertest.Contract{
				Type: Type, Group: "nats-bridge:hq:jobs", Push: true, AcksOversized: true,
				Setup: func(t *testing.T) adaptertest.Driver { return setUpContract(t, jetStream) },
			})
		})
	}
}

// client is the remote as the bridge's client. What confirms a job, which is its PubAck
// or the PONG behind it, is withheld until the worker acknowledges.
type client struct {
	*server
	tap       *tap
	jetStream bool
	jobs      *nats.Subscription
	b         *adaptertest.Broker

	listening, acked chan frame
	withheld         chan frame // PubAcks or PONGs
	last             core.ID    // of the job last received
}

func setUpContract(t *testing.T, jetStream bool) adaptertest.Driver {
	c := &client{server: startServer(t, ""), jetStream: jetStream}
	for _, ch := range []*chan frame{&c.listening, &c.acked, &c.withheld} {
		*ch = make(chan frame, 100)
	}
	in := `subject: "in.>"`
	if c.jobs = c.listen("jobs"); jetStream {
		c.create(jetstream.StreamConfig{Name: "IN", Subjects: []string{"in.>"}})
		c.create(jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs"}})
		in = "remote_stream: IN"
	}
	c.tap = startTap(t, c.Addr)
	var publishing, subscribed sync.Map // of the bridge's sockets
	c.tap.set(func(f frame) {
		_, hasPublished := publishing.Load(f.to)
		_, hasSubscribed := subscribed.Load(f.to)
		switch pong := f.text == "PONG\r\n" && !jetStream; {
		case f.isPubAck(), pong && hasPublished:
			c.withheld <- f
			return
		case f.isPublish():
			publishing.Store(f.from, true)
		case strings.HasPrefix(f.text, "SUB in."):
			subscribed.Store(f.from, true)
		case pong && hasSubscribed:
			c.listening <- f
		case f.isAck():
			c.acked <- f
		}
		f.pass()
	})
	return adaptertest.Driver{
		Item: fmt.Sprintf(`{type: nats-bridge, name: hq, url: "nats://%s", in: [{%s, stream: in}], out: [{stream: out, subject: jobs, jetstream: %t}]}`,
			c.tap.addr, in, jetStream),
		Publisher: func(b *adaptertest.Broker) adaptertest.Publisher {
			testserver.Eventually(t, "a subscription", func() bool { return jetStream || len(c.listening) > 0 })
			c.b = b
			return c
		},
		Worker: func(b *adaptertest.Broker) adaptertest.Worker {
			c.b = b
			return c
		},
	}
}

// Publish waits for the bridge's ack. Core NATS has none, so there it waits until a
// message that fits is stored and synced.
func (c *client) Publish(ctx context.Context, payload []byte) error {
	var before int64
	_, _ = c.b.Submit(func(tx *broker.Tx) { before = length(tx) })
	if err := c.nc.Publish("in.x", payload); err != nil {
		return err
	}
	if c.jetStream {
		select {
		case <-c.acked:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if len(payload) <= c.b.Config().Limits.MaxEntrySize {
		c.b.Until(adaptertest.In, func(tx *broker.Tx) bool { return length(tx) > before })
	}
	return c.b.Do(ctx, func(tx *broker.Tx) error { length(tx); return nil })
}

func length(tx *broker.Tx) int64 {
	info, _ := tx.Stream(adaptertest.In)
	return info.Len
}

func (c *client) Receive(ctx context.Context) ([]byte, error) {
	msg, err := c.jobs.NextMsgWithContext(ctx)
	if err != nil {
		return nil, err
	}
	c.last = must(core.ParseID(msg.Header.Get(broker.IDHeader)))
	return msg.Data, nil
}

// Ack passes on what was withheld until the last job is no longer pending, since one PONG
// may confirm several.
func (c *client) Ack(ctx context.Context) error {
	testserver.Eventually(c.t, "the job to be settled", func() (settled bool) {
		_, _ = c.b.Submit(func(tx *broker.Tx) {
			pending, _ := tx.Pending(adaptertest.Out, "nats-bridge:hq:jobs", core.PendingOptions{Start: c.last, End: c.last})
			settled = len(pending) == 0
		})
		if !settled && len(c.withheld) > 0 {
			(<-c.withheld).pass()
		}
		return settled
	})
	return ctx.Err()
}

func (c *client) Close() { c.tap.close() }
