package bridge

import (
	"slices"
	"sync"
	"time"

	"github.com/weirmq/weir/broker"
)

// State is how a bridge is doing. It holds no secret.
type State struct {
	Name, Type string
	// Remote is a host and port.
	Remote string
	// Connected says that all its links are up, and Since is when that last changed.
	Connected bool
	Since     time.Time
	// LastError is why a link last ended or failed to come up.
	LastError   string
	Disconnects int64
	Routes      []RouteState
}

// RouteState counts an out route's messages, or those of all in routes to one stream.
type RouteState struct {
	// Group is empty for in routes.
	Stream, Group string
	// Carried counts those that were stored here or taken by the remote, and Dropped
	// those that were dropped, skipped or set aside.
	Carried, Dropped int64
	// Gaps counts the occasions on which in routes missed messages, or may have. Lost
	// counts the messages, where their number is known.
	Gaps, Lost int64
}

// watched is a State that is kept up to date.
type watched struct {
	mu    sync.Mutex // guards state
	state State
}

func (w *watched) change(fn func(*State)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fn(&w.state)
}

// add lists a route if it is new, and adds to its counts.
func (w *watched) add(more RouteState) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := slices.IndexFunc(w.state.Routes, func(r RouteState) bool { return r.Stream == more.Stream && r.Group == more.Group })
	if i < 0 {
		w.state.Routes = append(w.state.Routes, more)
		return
	}
	r := &w.state.Routes[i]
	r.Carried += more.Carried
	r.Dropped += more.Dropped
	r.Gaps += more.Gaps
	r.Lost += more.Lost
}

// Roster is the bridges of one broker.
type Roster struct{ bridges []*watched }

// RosterOf may be called only by an adapter's Open.
func RosterOf(b *broker.Broker) *Roster {
	r, _ := broker.Shared(b, func() (*Roster, error) { return new(Roster), nil }) // it fails only if that does
	return r
}

// Enrol returns the Log of a bridge that is being opened, and lists it in the broker's Roster.
func Enrol(b *broker.Broker, typ string, plan *Plan) *Log {
	log := NewLog(b.Logger().With("remote", plan.Address), plan.Name)
	log.watched.state = State{Name: plan.Name, Type: typ, Remote: plan.Address, Since: time.Now()}
	for _, in := range plan.In {
		log.watched.add(RouteState{Stream: in.Stream})
	}
	log.b, log.typ = b, typ
	for _, counter := range []string{droppedCounter, setAsideCounter, lostCounter, gapCounter} {
		log.count(counter, 0)
	}
	r := RosterOf(b)
	r.bridges = append(r.bridges, &log.watched)
	return log
}

// States may be called once every adapter has been opened. It keeps the order of the configuration.
func (r *Roster) States() []State {
	states := make([]State, len(r.bridges))
	for i, w := range r.bridges {
		w.change(func(s *State) {
			states[i] = *s
			states[i].Routes = slices.Clone(s.Routes)
		})
	}
	return states
}
