package mqttbridge

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// droppedTopic is where Mosquitto counts the messages that it had no room to
// queue, for all its clients together.
const droppedTopic = "$SYS/broker/publish/messages/dropped"

const unknownCount = -1

// drops warns when the remote's count of dropped messages rises. The count is
// remembered, because it is likeliest to rise while Weir is down.
type drops struct {
	b     *broker.Broker
	log   *bridge.Log
	key   string
	count atomic.Int64
	// changed has a token while count is not saved.
	changed chan struct{}
	// cutOff says that the last connection ended while asking for the count.
	cutOff bool
}

func loadDrops(tx *broker.Tx, b *broker.Broker, log *bridge.Log, k *keys) *drops {
	d := &drops{b: b, log: log, key: k.stateKey("dropped"), changed: make(chan struct{}, 1)}
	text, _ := tx.State(d.key)
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		count = unknownCount
	}
	d.count.Store(count)
	return d
}

// subscribe asks for the count, unless one of the routes' filters does. Some
// remotes answer a forbidden filter by disconnecting, so the connection after
// such a one does without.
func (d *drops) subscribe(ctx context.Context, c *connection, filters []string) error {
	if d.cutOff || anyMatch(filters, droppedTopic) {
		d.cutOff = false
		return nil
	}
	code, err := c.subscribe(ctx, droppedTopic, 0)
	if d.cutOff = err != nil; code >= subscriptionRefused {
		d.log.Info("the remote does not show its count of dropped messages", "topic", droppedTopic)
	}
	return err
}

// observe takes the payload of a message on droppedTopic. It does not block.
func (d *drops) observe(payload []byte) {
	count, err := strconv.ParseInt(string(payload), 10, 64)
	if err != nil || count < 0 {
		return
	}
	before := d.count.Swap(count)
	if count == before {
		return
	}
	if count < before { // the remote has restarted, and counts from zero
		before = 0
	}
	if before != unknownCount && count > before {
		d.log.Count("the remote has dropped messages, perhaps this bridge's; raise its max_queued_messages", "dropped", count-before, "remote_total", count)
	}
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

// rememberUntil saves each new count until ctx ends. A failure to do so costs a
// repeated warning at most.
func (d *drops) rememberUntil(ctx context.Context) {
	for ctx.Err() == nil || len(d.changed) > 0 {
		select {
		case <-d.changed:
			_, _ = d.b.Submit(func(tx *broker.Tx) { _ = tx.SetState(d.key, strconv.FormatInt(d.count.Load(), 10)) })
		case <-ctx.Done():
		}
	}
}
