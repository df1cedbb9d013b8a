package server

import (
	"cmp"
	"strconv"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// noTopic is the topic of an entry that refers to a body. A delivery has it only if a repair has removed the body.
const noTopic = "#"

// queue is a hidden stream of messages at QoS 1 and 2. There are three kinds:
//
//   - A fanout's queue has the messages on one filter. Each subscribed session reads a span of it,
//     and collect removes the entries that no session needs.
//   - A session's own queue has those of its messages that are in no fanout's queue.
//   - A share's queue has messages that each go to one of the share's members.
//
// In the last two kinds, an entry is removed when it is acknowledged.
type queue struct {
	state  *shardState
	number uint64
	name   string // of the hidden stream, or "" if that is the same as key
	key    string

	referenced uint64 // the size of the bodies that its entries refer to
	total      uint64 // in a fanout's queue, the size of all entries ever added
	bodies     uint64 // the number of the stream of bodies that addBody last chose for it, or 0

	// The entries from the ordinal latestFrom on are durable with the Commit latest, and the others with earlier.
	latestFrom      uint64
	latest, earlier broker.Commit

	fanout *fanout // or nil
	share  *share  // or nil
	// An entry is needed while a span covers it or a lease pins it. pins counts leases by ordinal.
	spans        map[*span]struct{}
	pins         map[uint64]int
	expired      expiredRun
	collectTimer *broker.Timer // nil unless collect is scheduled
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

// size counts all of the queue's entries, with their bodies.
func (q *queue) size(tx *broker.Tx) amount {
	info := q.stream(tx).Info()
	return amount{info.Len, info.Bytes + int64(q.referenced)}
}

// destination is a queue that a message is added to, and the message's entry there.
type destination struct {
	queue *queue
	// copy is set for a session's own queue. Its QoS, retain flag and identifiers are stored in the entry.
	copy *delivery
	entry
}

// store adds a message to queues, and writes its bytes only once. The message must have passed storable.
func (st *shardState) store(tx *broker.Tx, m *message, destinations []destination) {
	serial := st.nextSerial(tx)
	if len(destinations) > 1 {
		st.addBody(tx, m, serial, destinations)
		m = &message{Publish: packet.Publish{Topic: noTopic}, expiresAt: m.expiresAt}
	}
	for i := range destinations {
		to, stored := &destinations[i], *m
		to.serial = serial
		if to.copy != nil {
			stored.QoS, stored.Retain, stored.SubscriptionIDs = to.copy.qos, to.copy.retain, to.copy.ids
		}
		q := to.queue
		to.slot = q.stream(tx).AppendAccepted(encode(&stored, to.entry))
		q.referenced += uint64(to.body.slot.Size)
		if q.fanout != nil {
			q.total += to.size()
		}
		if q.fanout != nil || to.body.log != 0 {
			q.save(tx)
		}
		if c := tx.Commit(); c != q.latest {
			q.latestFrom, q.latest, q.earlier = to.slot.Ordinal, c, q.latest
		}
	}
}

// commitOf returns a Commit with which an entry is durable.
func (q *queue) commitOf(ordinal uint64) broker.Commit {
	if ordinal < q.latestFrom {
		return q.earlier
	}
	return q.latest
}

// read returns an entry as a delivery with a new lease. The lease is nil if there is no such entry. o is nil for a
// session's own queue, whose entries have their options in them. It may release the lock.
func (q *queue) read(tx *broker.Tx, ordinal uint64, o *options) (delivery, error) {
	m, e, err := readValue(q.stream(tx), ordinal)
	if m == nil {
		return delivery{}, err
	}
	d := delivery{message: m, qos: m.QoS, retain: m.Retain, ids: m.SubscriptionIDs, lease: &lease{queue: q, entry: e}}
	if e.body.log != 0 {
		whole, err := e.body.read(tx)
		if err != nil {
			return delivery{}, err
		}
		d.message = cmp.Or(whole, m)
	}
	if o != nil {
		d.qos, d.retain, d.ids, d.lease.options = 0, false, nil, *o
		d.include(*o)
	}
	d.after = q.commitOf(ordinal)
	return d, nil
}

// remove removes an entry, which must exist.
func (q *queue) remove(tx *broker.Tx, e *entry) {
	q.stream(tx).Remove(e.slot)
	if e.body.log != 0 {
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
	delete(q.state.queues, q.number)
	if len(q.state.queues) == 0 {
		tx.DeleteState(serialKey)
	}
}
