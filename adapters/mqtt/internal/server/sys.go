package server

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

const (
	sysRoot = "$SYS"
	// bridgeState matches the topics on which a bridging Mosquitto says whether it is connected.
	bridgeState = sysRoot + "/broker/connection/+/state"

	// Reading the figures visits every queue, so they are reused for one millisecond for each queuesPerMs queues.
	queuesPerMs = 20
)

// sysTree serves the broker's figures under $SYS. They are not published in the broker: they go straight to connected
// MQTT subscribers, at QoS 0. So no stream captures them, and no session stores them.
type sysTree struct {
	// Connections add to these without the shard's lock.
	received, sent traffic
	sockets        atomic.Int64

	started                            time.Time
	connected, mostConnected           int64 // sessions with a connection
	connects, expired                  int64 // accepted CONNECTs, and sessions that have expired
	subscriptions, sharedSubscriptions int64

	// figures is by the index in sysTopics, and is nil until somebody has subscribed.
	figures    []sysFigure
	readAt     time.Time
	watchers   map[*session]struct{} // the sessions that may be connected and subscribed to a figure
	publishing bool                  // publishSys is scheduled
}

type sysFigure struct {
	message *message
	changed bool // since it was last published
	load    load
}

// isReserved reports whether only Weir may send messages on a topic.
func isReserved(topic string) bool {
	rest, under := strings.CutPrefix(topic, sysRoot)
	return under && (rest == "" || rest[0] == '/') && !mqtttopic.Match(bridgeState, topic)
}

// sysMatches returns the indexes in sysTopics that a valid filter matches.
func sysMatches(filter string) (indexes []int) {
	if !strings.HasPrefix(filter, sysRoot) {
		return nil
	}
	for i, t := range sysTopics {
		if mqtttopic.Match(filter, t.name) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// watchSys makes sure that a connected session gets the changes to the figures that it subscribes to.
func (s *session) watchSys(tx *broker.Tx) {
	if s.sysFilters == 0 {
		return
	}
	st := s.state
	st.sys.watchers[s] = struct{}{}
	if !st.sys.publishing {
		st.sys.publishing = true
		schedule(tx, tx.Now()+st.opts.SysInterval.Milliseconds(), st.publishSys)
	}
}

// sendSys sends the figures that readSys has read to the subscriptions of a SUBSCRIBE, as retained messages.
// A filter that the packet repeats gets them once, which limits the output.
func (a *attachment) sendSys(tx *broker.Tx, subs []*subscription) {
	served := map[*subscription]bool{}
	for _, sub := range subs {
		if served[sub] {
			continue
		}
		served[sub] = true
		for _, i := range sub.sys {
			if m := a.state.sys.figures[i].message; a.session.hearsTopic(m.Topic) {
				a.sendRetained(tx, m, sub.options)
			}
		}
	}
}

// publishSys routes the figures that have changed, each in a step of its own. It schedules itself again for as long
// as a subscriber is connected.
func (st *shardState) publishSys(tx *broker.Tx) {
	sys := &st.sys
	for s := range sys.watchers {
		if s.attached == nil || s.sysFilters == 0 {
			delete(sys.watchers, s)
		}
	}
	if sys.publishing = len(sys.watchers) > 0; !sys.publishing {
		return
	}
	st.readSys(tx)
	for i := range sys.figures {
		if f := &sys.figures[i]; f.changed {
			f.changed = false
			st.sends.add(tx, func(tx *broker.Tx) { st.routeSys(tx, f.message) })
		}
	}
	st.sends.add(tx, func(tx *broker.Tx) { schedule(tx, tx.Now()+st.opts.SysInterval.Milliseconds(), st.publishSys) })
}

func (st *shardState) routeSys(tx *broker.Tx, m *message) {
	offer := broker.Offer{Message: broker.Message{Subject: mqtttopic.ToSubject(m.Topic)}, Note: &publication{message: *m, figure: true}}
	st.route(tx, offer, st.audience.AppendMatches(tx, nil, offer.Subject))
}

// readSys brings the figures up to date.
func (st *shardState) readSys(tx *broker.Tx) {
	sys, now := &st.sys, time.Now()
	if sys.figures == nil {
		sys.figures, sys.readAt = make([]sysFigure, len(sysTopics)), sys.started
	} else if now.Sub(sys.readAt).Milliseconds() < int64(len(st.queues)/queuesPerMs) {
		return
	}
	r := st.takeReading(tx, now)
	for i, t := range sysTopics {
		f := &sys.figures[i]
		if text := t.format(r, &f.load); f.message == nil || text != string(f.message.Payload) {
			f.changed = f.message != nil || sys.publishing // otherwise its first subscriber is about to get it
			f.message = &message{Publish: packet.Publish{Topic: t.name, Payload: []byte(text), Retain: true}}
		}
	}
	sys.readAt = now
}
