package mqttbridge

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// session is what the bridge remembers of its session on the remote.
type session struct {
	b    *broker.Broker
	log  *bridge.Log
	keys *keys
	// breaksKey and qos0Key are computed once, since each message needs them.
	breaksKey, qos0Key string
	// streams are those of the in routes.
	streams []string
	// former has the routes that were removed from the file, while the remote may still have messages queued for them.
	former atomic.Pointer[[]inRoute]
}

// The names of a session's state.
const (
	// sessionState exists once the remote has had a session.
	sessionState = "session"
	routesState  = "routes"
	// qos0State exists if a live message has come at QoS 0 since the last login.
	qos0State = "qos0"
	// breaksState counts the times that the remote may have failed to queue a message at QoS 1.
	breaksState = "breaks"
)

func loadSession(tx *broker.Tx, b *broker.Broker, log *bridge.Log, k *keys) (*session, error) {
	s := &session{b: b, log: log, keys: k, breaksKey: k.stateKey(breaksState), qos0Key: k.stateKey(qos0State)}
	for _, route := range k.In {
		s.streams = append(s.streams, route.Stream)
	}
	slices.Sort(s.streams)
	s.streams = slices.Compact(s.streams)

	var known []inRoute
	if saved, ok := tx.State(k.stateKey(routesState)); ok {
		if err := json.Unmarshal([]byte(saved), &known); err != nil {
			return nil, err
		}
	} else if _, ran := tx.State(k.stateKey(filtersState)); ran && len(k.In) > 0 { // the only sign of a session in format 1
		_ = tx.SetState(k.stateKey(sessionState), "") // a failure costs a warning
	}
	known = slices.DeleteFunc(known, func(r inRoute) bool { return slices.Contains(k.In, r) })
	s.former.Store(&known)
	if len(known) > 0 {
		s.noteBreak(tx) // nothing is queued for those routes until they come back
	}
	return s, s.saveRoutes(tx)
}

func (s *session) saveRoutes(tx *broker.Tx) error {
	routes, _ := json.Marshal(slices.Concat(s.keys.In, *s.former.Load())) // they have only strings
	return tx.SetState(s.keys.stateKey(routesState), string(routes))
}

func (s *session) breaks(tx *broker.Tx) uint32 {
	text, _ := tx.State(s.breaksKey)
	n, _ := strconv.ParseUint(text, 10, 32) // 0 at first
	return uint32(n)
}

func (s *session) noteBreak(tx *broker.Tx) {
	_ = tx.SetState(s.breaksKey, strconv.FormatUint(uint64(s.breaks(tx)+1), 10)) // it fails only if all state is full
}

// loggedIn records a login, and logs any gap: what the remote did not keep while the bridge was away.
func (s *session) loggedIn(resumed bool) error {
	var had, qos0 bool
	_, err := s.b.Submit(func(tx *broker.Tx) {
		_, had = tx.State(s.keys.stateKey(sessionState))
		_, qos0 = tx.State(s.qos0Key)
		if had && !resumed {
			s.noteBreak(tx)
		}
		tx.DeleteState(s.qos0Key)
		_ = tx.SetState(s.keys.stateKey(sessionState), "") // a failure costs a warning
	})
	if had && !resumed {
		s.log.Gap(s.streams, 0, "the remote has lost the bridge's session, and with it what was published while the bridge was away", "client_id", s.keys.ClientID)
	} else if qos0 {
		s.log.Gap(s.streams, 0, "the bridge was away, and missed any message that was published at QoS 0 meanwhile")
	}
	return err
}

// forgetFormer may be called once the remote has nothing queued. A bridge without in routes then forgets its session
// too.
func (s *session) forgetFormer() {
	s.former.Store(new([]inRoute))
	_, _ = s.b.Submit(func(tx *broker.Tx) { // a failure leaves this to the next connection
		_ = s.saveRoutes(tx)
		if len(s.keys.In) == 0 {
			for _, name := range []string{sessionState, qos0State, filtersState, droppedState} {
				tx.DeleteState(s.keys.stateKey(name))
			}
		}
	})
}

// hasSession reports whether an earlier run may have left a session on the remote.
func hasSession(b *broker.Broker, k *keys) (has bool, _ error) {
	err := b.Do(context.Background(), func(tx *broker.Tx) error {
		_, has = tx.State(k.stateKey(filtersState))
		return nil
	})
	return has, err
}
