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
//   - A feed's queue has the messages on one filter. Each session that subscribes reads
//     a span of it, and collect removes what none needs.
//   - A session's own queue has what no feed carries for it.
//   - A share's queue has the messages that go to one of its members.
//
// An entry of the last two kinds is removed when it is acknowledged.
type queue struct {
	srv    *Server
	number uint64
	name   string // of its hidden stream, if that is not its key
	key    string

	referenced uint64 // the size of the bodies that its entries refer to
	total      uint64 // the size of all that was ever added for a feed
	bodies     uint64 // the stream of bodies that it was last given, or 0

	feed  *feed  // that adds to it, or nil
	share *share // or nil
	// The entries that spans cover or leases pin are needed.
	spans     map[*span]struct{}
	pins      map[uint64]int
	collector *alarm // nil unless collect is planned
}

// nextSerial returns a number that is greater than that of any queue or stored message.
func (srv *Server) nextSerial(tx *broker.Tx) uint64 {
	srv.serial++
	put(tx, serialKey, strconv.FormatUint(srv.serial, 10))
	return srv.serial
}

func (srv *Server) newQueue(tx *broker.Tx) *queue {
	q := srv.queueNumbered(srv.nextSerial(tx))
	q.save(tx)
	return q
}

func (srv *Server) queueNumbered(number uint64) *queue {
	if srv.queues[number] == nil {
		srv.queues[number] = &queue{
			srv: srv, number: number, key: queuePrefix + strconv.FormatUint(number, 10), spans: map[*span]struct{}{}, pins: map[uint64]int{},
		}
		srv.serial = max(srv.serial, number)
	}
	return srv.queues[number]
}

func (q *queue) stream(tx *broker.Tx) core.Hidden { return tx.Hidden(cmp.Or(q.name, q.key)) }

func (q *queue) save(tx *broker.Tx) { put(tx, q.key, joinNumbers(q.name, q.referenced, q.total)) }

// size counts all of the queue's entries.
func (q *queue) size(tx *broker.Tx) amount {
	info := q.stream(tx).Info()
	return amount{info.Len, info.Bytes + int64(q.referenced)}
}

// holder is a queue that a message is added to, and the entry that it gets there.
type holder struct {
	queue *queue
	// copy, for a session's own queue, has the QoS, retain flag and identifiers to store.
	copy *parcel
	entry
}

// store adds a storable message to queues, and writes its bytes once.
func (srv *Server) store(tx *broker.Tx, m *message, holders []holder) {
	serial := srv.nextSerial(tx)
	if len(holders) > 1 {
		srv.addBody(tx, m, serial, holders)
		m = &message{Publish: packet.Publish{Topic: noTopic}, expiresAt: m.expiresAt}
	}
	for i := range holders {
		h, stored := &holders[i], *m
		if h.serial = serial; h.copy != nil {
			stored.QoS, stored.Retain, stored.SubscriptionIDs = h.copy.qos, h.copy.retain, h.copy.ids
		}
		q := h.queue
		h.slot = q.stream(tx).AppendAccepted(encode(&stored, h.entry))
		if q.referenced += uint64(h.body.slot.Size); q.feed != nil {
			q.total += h.size()
		}
		if q.feed != nil || h.body.log != 0 {
			q.save(tx)
		}
	}
}

// read returns an entry as a parcel with a new lease, which is nil if there is no such entry.
// The options of a session's own queue are nil, since its entries have theirs. It may let others run.
func (q *queue) read(tx *broker.Tx, ordinal uint64, o *options) (parcel, error) {
	m, e, err := readValue(q.stream(tx), ordinal)
	if m == nil {
		return parcel{}, err
	}
	p := parcel{message: m, qos: m.QoS, retain: m.Retain, ids: m.SubscriptionIDs, lease: &lease{queue: q, entry: e}}
	if e.body.log != 0 {
		whole, err := e.body.read(tx)
		if err != nil {
			return parcel{}, err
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
	q.srv.schedule.cancel(q.collector)
	q.stream(tx).Drop()
	tx.DeleteState(q.key)
	if q.feed != nil {
		q.feed.queue = nil
	}
	if delete(q.srv.queues, q.number); len(q.srv.queues) == 0 {
		tx.DeleteState(serialKey)
	}
}
