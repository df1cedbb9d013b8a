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

const (
	droppedState = "dropped"
	unknownCount = -1
)

// drops warns when the remote's count of dropped messages rises. The count is stored, because it is most likely to
// rise while Weir is down.
type drops struct {
	*session
	key   string
	count atomic.Int64
	// risen is by how much count has risen since that was last reported.
	risen atomic.Int64
	// changed signals that count has to be saved.
	changed chan struct{}
	// cutOff says that the last connection ended while the bridge was subscribing to the count.
	cutOff bool
}

func loadDrops(tx *broker.Tx, s *session) *drops {
	d := &drops{session: s, key: s.keys.stateKey(droppedState), changed: make(chan struct{}, 1)}
	text, _ := tx.State(d.key)
	count, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		count = unknownCount
	}
	d.count.Store(count)
	return d
}

// subscribe subscribes to the count, unless a route's filter matches it. Some remotes disconnect a client that asks
// for a forbidden filter, so after such a disconnection the next connection does not ask.
func (d *drops) subscribe(ctx context.Context, c *connection, filters []string) error {
	if d.cutOff || anyMatch(filters, droppedTopic) {
		d.cutOff = false
		return nil
	}
	code, err := c.subscribe(ctx, droppedTopic, 0)
	d.cutOff = err != nil
	if code >= subscriptionRefused {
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
		d.risen.Add(count - before)
	}
	bridge.Signal(d.changed)
}

// saveUntil saves each new count until ctx ends. It logs each rise, and signals it on dropped. A failure to save costs
// a repeated warning at most.
func (d *drops) saveUntil(ctx context.Context, dropped chan<- struct{}) {
	for ctx.Err() == nil || len(d.changed) > 0 {
		select {
		case <-d.changed:
		case <-ctx.Done():
			continue
		}
		count, risen := d.count.Load(), d.risen.Swap(0)
		_, _ = d.b.Submit(func(tx *broker.Tx) {
			_ = tx.SetState(d.key, strconv.FormatInt(count, 10))
			if risen > 0 {
				d.noteBreak(tx)
			}
		})
		if risen > 0 {
			d.log.Gap(d.streams, 0, "the remote has dropped messages, perhaps this bridge's; raise its max_queued_messages", "dropped", risen, "remote_total", count)
			bridge.Signal(dropped)
		}
	}
}
