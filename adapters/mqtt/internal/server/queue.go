package server

import (
	"cmp"
	"strconv"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// noTopic is that of an entry which refers to a body. It is discarded if a repair gave that up.
const noTopic = "#"

// queue is messages at QoS 1 and 2 that wait on disk. It is one of three kinds:
//
//   - A fanout's queue has the messages on one filter. Each session that subscribes reads
//     a span of it, and collect removes what none needs.
//   - A session's own queue has what no fanout carries for it.
//   - A share's queue has the messages that go to one of its members.
//
// An entry of the last two kinds is removed when it is acknowledged.
type queue struct {
	state  *shardState
	number uint64
	name   string // of its hidden stream, if that is not its key
	key    string

	referenced uint64 // the size of the bodies that its entries refer to
	total      uint64 // the size of all that was ever added for a fanout
	bodies     uint64 // the stream of bodies that it was last given, or 0

	fanout *fanout // that adds to it, or nil
	share  *share  // or nil
	// The entries that spans cover or leases pin are needed.
	spans        map[*span]struct{}
	pins         map[uint64]int
	collectTimer *broker.Timer // nil unless collect is planned
}

// nextSerial returns a number that is greater than that of any queue or stored message.
func (st *shardState) nextSerial(tx *broker.Tx) uint64 {
	st.serial++
	putState(tx, serialKey, strconv.FormatUint(st.serial, 10))
	return st.serial
}

func (st *shardState) newQueue(tx *broker.Tx) *queue {
	q := st.queueNumbered(st.nextSerial(tx))
	q.save(tx)
	return q
}

func (st *shardState) queueNumbered(number uint64) *queue {
	if st.queues[number] == nil {
		st.queues[number] = &queue{
			state: st, number: number, key: queuePrefix + strconv.FormatUint(number, 10), spans: map[*span]struct{}{}, pins: map[uint64]int{},
		}
		st.serial = max(st.serial, number)
	}
	return st.queues[number]
}

func (q *queue) stream(tx *broker.Tx) core.Hidden { return tx.Hidden(cmp.Or(q.name, q.key)) }

func (q *queue) save(tx *broker.Tx) { putState(tx, q.key, joinNumbers(q.name, q.referenced, q.total)) }

// size counts all of the queue's entries.
func (q *queue) size(tx *broker.Tx) amount {
	info := q.stream(tx).Info()
	return amount{info.Len, info.Bytes + int64(q.referenced)}
}

// destination is a queue that a message is added to, and the entry that it gets there.
type destination struct {
	queue *queue
	// copy, for a session's own queue, has the QoS, retain flag and identifiers to store.
	copy *delivery
	entry
}

// store adds a storable message to queues, and writes its bytes once.
func (st *shardState) store(tx *broker.Tx, m *message, destinations []destination) {
	serial := st.nextSerial(tx)
	if len(destinations) > 1 {
		st.addBody(tx, m, serial, destinations)
		m = &message{Publish: packet.Publish{Topic: noTopic}, expiresAt: m.expiresAt}
	}
	for i := range destinations {
		h, stored := &destinations[i], *m
		if h.serial = serial; h.copy != nil {
			stored.QoS, stored.Retain, stored.SubscriptionIDs = h.copy.qos, h.copy.retain, h.copy.ids
		}
		q := h.queue
		h.slot = q.stream(tx).AppendAccepted(encode(&stored, h.entry))
		if q.referenced += uint64(h.body.slot.Size); q.fanout != nil {
			q.total += h.size()
		}
		if q.fanout != nil || h.body.log != 0 {
			q.save(tx)
		}
	}
}

// read returns an entry as a delivery with a new lease, which is nil if there is no such entry.
// The options of a session's own queue are nil, since its entries have theirs. It may let others run.
func (q *queue) read(tx *broker.Tx, ordinal uint64, o *options) (delivery, error) {
	m, e, err := readValue(q.stream(tx), ordinal)
	if m == nil {
		return delivery{}, err
	}
	p := delivery{message: m, qos: m.QoS, retain: m.Retain, ids: m.SubscriptionIDs, lease: &lease{queue: q, entry: e}}
	if e.body.log != 0 {
		whole, err := e.body.read(tx)
		if err != nil {
			return delivery{}, err
		}
		p.message = cmp.Or(whole, m)
	}
	if o != nil {
		p.qos, p.retain, p.ids, p.lease.options = 0, false, nil, *o
		p.include(*o)
	}
	p.after = tx.Commit()
	return p, nil
}

// remove takes an entry that is there.
func (q *queue) remove(tx *broker.Tx, e *entry) {
	if q.stream(tx).Remove(e.slot); e.body.log != 0 {
		e.body.release(tx)
		q.referenced -= min(q.referenced, uint64(e.body.slot.Size))
		q.save(tx)
	}
}

// drop removes a queue that refers to no bodies.
func (q *queue) drop(tx *broker.Tx) {
	tx.Unschedule(q.collectTimer)
	q.stream(tx).Drop()
	tx.DeleteState(q.key)
	if q.fanout != nil {
		q.fanout.queue = nil
	}
	if delete(q.state.queues, q.number); len(q.state.queues) == 0 {
		tx.DeleteState(serialKey)
	}
}
