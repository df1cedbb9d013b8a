package jetstream

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// maxCounted is the most pending entries that a description looks at.
const maxCounted = 100_000

type consumerInfo struct {
	Stream      string         `json:"stream_name"`
	Name        string         `json:"name"`
	Created     time.Time      `json:"created"`
	Config      consumerConfig `json:"config"`
	Delivered   sequences      `json:"delivered"`
	AckFloor    sequences      `json:"ack_floor"`
	AckPending  int            `json:"num_ack_pending"`
	Redelivered int            `json:"num_redelivered"`
	Waiting     int            `json:"num_waiting"`
	Pending     int64          `json:"num_pending"`
	PushBound   bool           `json:"push_bound,omitempty"`
	Paused      bool           `json:"paused,omitempty"`
	PauseLeft   time.Duration  `json:"pause_remaining,omitempty"`
	Now         time.Time      `json:"ts"`
}

type sequences struct {
	Consumer uint64    `json:"consumer_seq"`
	Stream   uint64    `json:"stream_seq"`
	Active   time.Time `json:"last_active,omitzero"`
}

func (r *request) consumerInfo() (any, error) {
	return r.describeConsumer(protocol.UnescapeName(r.consumerName), false)
}

// describeConsumer describes a consumer. With quick, the number of messages pending for a view may be an estimate.
func (r *request) describeConsumer(name string, quick bool) (*consumerInfo, error) {
	d := &consumerInfo{Stream: protocol.EscapeName(r.stream), Name: protocol.EscapeName(name)}
	return d, r.do(func(tx *broker.Tx) error {
		c, err := r.js.consumer(tx, r.stream, name)
		if err != nil {
			return err
		}
		if r.afterAnswer == nil {
			c.bind(tx) // a reload may have changed who may listen
		}
		if c.view == nil {
			err = d.describeGroup(tx, c)
		} else {
			d.Paused = c.viewPaused(tx)
			d.Pending, err = tx.ViewLag(c.view, quick)
			d.Delivered = sequences{Consumer: c.delivered.sequence, Stream: c.view.Next() - 1}
			d.AckFloor = d.Delivered
		}
		if d.Delivered.Consumer == 0 {
			d.AckFloor.Stream = 0
		}
		c.removeGone(tx)
		d.Created, d.Config, d.Waiting, d.Now = c.note.Created, c.config(tx), c.waiting(), now(tx)
		if d.PushBound = c.listeners(tx) == Ready; d.Paused {
			d.PauseLeft = max(d.Config.PauseUntil.Sub(d.Now), 0)
		}
		return err
	})
}

func (d *consumerInfo) describeGroup(tx *broker.Tx, c *consumer) error {
	g, err := tx.Group(c.stream, c.name)
	tx.Isolate()
	next, unreadable := tx.OrdinalAfter(c.stream, g.Cursor)
	if err = cmp.Or(err, unreadable); err != nil {
		return err
	}
	d.Pending, d.AckPending, d.Delivered = g.Lag, g.Pending-g.Removed, sequences{Consumer: c.progress(tx).sequence, Stream: next - 1}
	d.Paused = g.Paused
	consumers, _ := tx.Consumers(c.stream, c.name)
	for _, other := range consumers {
		if at := time.UnixMilli(other.ActiveAt).UTC(); other.ActiveAt > 0 && at.After(d.Delivered.Active) {
			d.Delivered.Active = at
		}
	}
	d.AckFloor = sequences{Consumer: d.Delivered.Consumer, Stream: d.Delivered.Stream}
	if d.AckPending == 0 {
		return nil
	}

	// The engine does not record each entry's consumer sequence. So the floor's is an estimate: the latest sequence,
	// less the deliveries that are known to have come after the floor.
	pending, _ := tx.Pending(c.stream, c.name, core.PendingOptions{End: core.MaxID(), Count: maxCounted})
	pending = slices.DeleteFunc(pending, func(entry core.PendingEntry) bool { return entry.Removed })
	if len(pending) > 0 {
		g.FirstPending = pending[0].ID
	}
	before, _ := g.FirstPending.Previous()
	first, err := tx.OrdinalAfter(c.stream, before)
	later := uint64(d.AckPending)
	if filters, _ := tx.Filter(c.stream, c.name); filters == nil && first < next {
		later = next - first
	}
	for _, entry := range pending {
		if entry.Deliveries > 1 {
			d.Redelivered++
			later += uint64(min(entry.Deliveries-1, maxCounted))
		}
	}
	d.AckFloor.Consumer, d.AckFloor.Stream = d.AckFloor.Consumer-min(later, d.AckFloor.Consumer), max(first, 1)-1
	return err
}

func (r *request) deleteConsumer() (any, error) {
	return success{true}, r.do(func(tx *broker.Tx) error {
		c, err := r.js.consumer(tx, r.stream, protocol.UnescapeName(r.consumerName))
		if err != nil {
			return err
		}
		// Whoever created an ephemeral consumer may delete it without Manage.
		if c.config(tx).Durable == "" && c.note.Maker == r.user.Name() {
			err = c.mayUse(r.user, c.view != nil)
		} else {
			err = tx.May(broker.Manage, r.stream)
		}
		if err == nil {
			tx.As(nil, func() { err = c.remove(tx) })
		}
		return err
	})
}

func (r *request) consumerPage(limit int) (_ page, names []string, _ error) {
	var asked struct {
		Offset int `json:"offset"`
	}
	err := decode(r.body, &asked, badRequest)
	if err == nil {
		err = r.do(func(tx *broker.Tx) error {
			_, missing := tx.Stream(r.stream)
			names = r.js.consumerNames(tx, r.stream)
			return missing
		})
	}
	p, names := pageOf(sortedEscaped(names), asked.Offset, limit)
	return p, names, err
}

type consumerList[T any] struct {
	page
	Consumers []T `json:"consumers"`
}

func (r *request) nameConsumers() (any, error) {
	p, names, err := r.consumerPage(namesAtOnce)
	return consumerList[string]{p, names}, err
}

func (r *request) listConsumers() (any, error) {
	p, names, err := r.consumerPage(infosAtOnce)
	infos, failure := describeEach(names, func(name string) (*consumerInfo, error) { return r.describeConsumer(name, false) })
	return consumerList[*consumerInfo]{p, infos}, cmp.Or(err, failure)
}
