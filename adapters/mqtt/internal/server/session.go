package server

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/weirmq/weir/broker"
)

// forever is the Expiry of a session that never ends by itself.
const forever = math.MaxUint32

// session is the state of one client ID.
type session struct {
	state    *shardState
	id       string
	attached *attachment // nil while it is offline
	record
	user *broker.User // the user that the record names, with this client ID
	// durable says that the session may outlive its connection, so all of it is stored.
	// recorded says that its record is stored. That is also so for a session that has a will and is not durable.
	durable, recorded bool
	willTimer         *broker.Timer
	endTimer          *broker.Timer

	subscriptions   map[string]*subscription   // by the filter as it was given
	shared          map[*subscription]struct{} // the subscriptions that are in a share
	levels          int                        // in the subscriptions' filters
	sysFilters      int                        // the subscriptions that match a figure under $SYS
	received        map[uint16]struct{}        // QoS 2 messages from the client that await PUBREL
	released        map[uint16]uint64          // QoS 2 messages to the client that await PUBCOMP, with their order
	lastRelease     uint64
	lastID          uint16
	pendingRetained []pendingRetained
	backlog

	recipient int // scratch of route: the index in routing.recipients, plus 1
}

func (st *shardState) newSession(id string) *session {
	s := &session{
		state: st, id: id, subscriptions: map[string]*subscription{}, received: map[uint16]struct{}{}, released: map[uint16]uint64{},
		// A client may still acknowledge a packet from before a restart. That ID should not be in use again.
		lastID: uint16(rand.Uint32()),
		shared: map[*subscription]struct{}{}, backlog: backlog{leases: map[uint16]*lease{}},
	}
	st.sessions[id] = s
	return s
}

func (s *session) save(tx *broker.Tx) {
	s.recorded = true
	putState(tx, s.key(tagRecord, ""), asJSON(s.record))
}

// disconnected starts the session's expiry and will delay. If they were started before a restart, they go on.
func (s *session) disconnected(tx *broker.Tx) {
	if s.Expiry == 0 {
		s.end(tx)
		return
	}
	if s.LeftAt == 0 {
		s.LeftAt = tx.Now()
		s.save(tx)
	}
	if expiry := s.state.opts.capExpiry(s.Expiry); expiry != forever {
		s.endTimer = schedule(tx, s.LeftAt+1000*int64(expiry), s.expire)
	}
	if s.WillDelay == 0 {
		s.publishWill(tx)
	} else if s.Will != nil {
		s.willTimer = schedule(tx, s.LeftAt+1000*int64(s.WillDelay), s.publishWill)
	}
	for _, sub := range s.subscriptions {
		sub.beginIdle()
	}
}

// capExpiry returns how many seconds a session lasts if its client has asked for that many.
func (o Options) capExpiry(asked uint32) uint32 {
	return min(asked, cmp.Or(o.MaxSessionExpiry, forever))
}

func (s *session) cancelTimers(tx *broker.Tx) {
	tx.Unschedule(s.willTimer)
	tx.Unschedule(s.endTimer)
}

func (s *session) expire(tx *broker.Tx) {
	s.state.sys.expired++
	s.end(tx)
}

// end removes an offline session and everything that it has stored, and publishes its will.
func (s *session) end(tx *broker.Tx) {
	s.forget(tx)
	if s.recorded {
		for filter := range s.subscriptions {
			tx.DeleteState(s.key(tagSubscription, filter))
		}
		for id := range s.received {
			tx.DeleteState(s.numberKey(tagReceived, uint64(id)))
		}
		for id := range s.released {
			tx.DeleteState(s.numberKey(tagReleased, uint64(id)))
		}
		tx.DeleteState(s.key(tagRecord, ""))
		s.recorded = false
	}
	s.publishWill(tx)
}

// forget removes a session from memory, and discards its messages.
func (s *session) forget(tx *broker.Tx) {
	s.cancelTimers(tx)
	for _, sub := range s.subscriptions {
		s.state.unlink(tx, sub)
		s.countSubscription(sub, -1)
	}
	s.dropBacklog(tx)
	delete(s.state.sessions, s.id)
}
