package server

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// forever is the Expiry of a session that never ends by itself.
const forever = math.MaxUint32

// session is what is known of a client ID.
type session struct {
	srv  *Server
	id   string
	conn *conn // nil while it is offline
	record
	user *broker.User // that of the record
	// durable says that it has been asked to outlive a connection, so that all of it is
	// stored. Any other has its record stored only for the sake of a will.
	durable, recorded bool
	willAlarm         *alarm
	endAlarm          *alarm

	subscriptions map[string]*subscription   // by the filter as it was given
	shared        map[*subscription]struct{} // those of them that are in a share
	levels        int                        // of their filters
	received      map[uint16]struct{}        // QoS 2 messages that await PUBREL
	released      map[uint16]uint64          // those that await PUBCOMP, each with its place in order
	releases      uint64
	lastID        uint16
	owed          []debt
	backlog

	recipient int // scratch of route: its place among the recipients, plus 1
}

func (srv *Server) newSession(id string) *session {
	s := &session{
		srv: srv, id: id, subscriptions: map[string]*subscription{}, received: map[uint16]struct{}{}, released: map[uint16]uint64{},
		// A client may yet acknowledge a packet of an earlier run, which must not pass for a new one.
		lastID: uint16(rand.Uint32()),
		shared: map[*subscription]struct{}{}, backlog: backlog{leases: map[uint16]*lease{}},
	}
	srv.sessions[id] = s
	return s
}

func (s *session) save(tx *broker.Tx) {
	s.recorded = true
	put(tx, s.key(tagRecord, ""), asJSON(s.record))
}

// left starts the time of a session without a connection, unless it has started, and
// does or plans what follows from that.
func (s *session) left(tx *broker.Tx) {
	if s.Expiry == 0 {
		s.end(tx)
		return
	}
	if s.LeftAt == 0 {
		s.LeftAt = tx.Now()
		s.save(tx)
	}
	if expiry := s.srv.capExpiry(s.Expiry); expiry != forever {
		s.endAlarm = s.srv.schedule.add(s.LeftAt+1000*int64(expiry), s.end)
	}
	if s.WillDelay == 0 {
		s.publishWill(tx)
	} else if s.Will != nil {
		s.willAlarm = s.srv.schedule.add(s.LeftAt+1000*int64(s.WillDelay), s.publishWill)
	}
}

// capExpiry returns how long a session lasts whose client has asked for that many seconds.
func (srv *Server) capExpiry(asked uint32) uint32 {
	return min(asked, cmp.Or(srv.opts.MaxSessionExpiry, forever))
}

func (s *session) cancelAlarms() {
	s.srv.schedule.cancel(s.willAlarm)
	s.srv.schedule.cancel(s.endAlarm)
}

func (s *session) publishWill(tx *broker.Tx) {
	if s.Will == nil {
		return
	}
	will, _ := packet.ParseStored(s.Will) // it was checked when it came
	if s.Will = nil; s.recorded {
		s.save(tx)
	}
	if err := mayPublish(s.user, will.Topic, &s.srv.names); err != nil && s.User != "" {
		tx.Lost(countRefused, "MQTT messages were refused", "client", s.id, "topic", clip(will.Topic), "reason", err)
	} else {
		s.srv.publishWill(tx, new(messageFrom(will, tx.Now())), s.id)
	}
}

// end removes an offline session with all that it has stored, and publishes its will.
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

// forget takes a session out of memory, and discards its messages.
func (s *session) forget(tx *broker.Tx) {
	s.cancelAlarms()
	for _, sub := range s.subscriptions {
		s.srv.unlink(tx, sub)
	}
	s.dropBacklog(tx)
	s.srv.levels -= s.levels
	delete(s.srv.sessions, s.id)
}
