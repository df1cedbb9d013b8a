package bridge

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// State describes a bridge to the admin adapter. It holds no secret.
type State struct {
	Name, Type string
	// Remote is a host and port.
	Remote string
	// Connected says that all the bridge's links are up. Since is when that last changed.
	Connected bool
	Since     time.Time
	// LastError is why a link last ended or failed to come up.
	LastError   string
	Disconnects int64
	Routes      []RouteState
}

// RouteState counts the messages of one out route, or of all the in routes to one stream.
type RouteState struct {
	// Group is empty for in routes.
	Stream, Group string
	// Carried counts the messages that were stored here or taken by the remote. Dropped counts those that were
	// dropped, skipped or set aside.
	Carried, Dropped int64
	// Gaps counts the occasions on which in routes missed messages, or may have. Lost counts the messages, where
	// their number is known.
	Gaps, Lost int64
}

// status is a State that is safe for concurrent use, also inside a Tx.
type status struct {
	mu    sync.Mutex // guards state
	state State
}

func (s *status) update(fn func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn(&s.state)
}

// add lists a route if it is new, and adds to its counts.
func (s *status) add(more RouteState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.state.Routes, func(r RouteState) bool { return r.Stream == more.Stream && r.Group == more.Group })
	if i < 0 {
		s.state.Routes = append(s.state.Routes, more)
		return
	}
	r := &s.state.Routes[i]
	r.Carried += more.Carried
	r.Dropped += more.Dropped
	r.Gaps += more.Gaps
	r.Lost += more.Lost
}

// Registry lists a broker's bridges.
type Registry struct{ bridges []*status }

// RegistryOf may be called only by an adapter's Open.
func RegistryOf(b *broker.Broker) *Registry {
	r, _ := broker.Shared(b, func() (*Registry, error) { return new(Registry), nil }) // this cannot fail
	return r
}

// States may be called once every adapter has been opened. It keeps the order of the configuration.
func (r *Registry) States() []State {
	states := make([]State, len(r.bridges))
	for i, bridge := range r.bridges {
		bridge.update(func(s *State) {
			states[i] = *s
			states[i].Routes = slices.Clone(s.Routes)
		})
	}
	return states
}

// Open adds a bridge to the broker's Registry, declares the streams of its in routes, and returns its Log.
func Open(b *broker.Broker, typ string, plan *Plan) (*Log, error) {
	log := newLog(b.Logger().With("remote", plan.Address), plan.Name)
	log.status.state = State{Name: plan.Name, Type: typ, Remote: plan.Address, Since: time.Now()}
	log.addToCounter = func(counter string, n int64) { b.Count(strings.ReplaceAll(typ, "-", "_")+"_"+counter, n) }
	for _, counter := range []string{droppedCounter, setAsideCounter, lostCounter, gapCounter} {
		log.addToCounter(counter, 0)
	}
	r := RegistryOf(b)
	r.bridges = append(r.bridges, &log.status)

	groups := map[string][]core.GroupInfo{}
	err := b.Do(context.Background(), func(tx *broker.Tx) error {
		for _, route := range plan.Out {
			groups[route.Stream], _ = tx.Groups(route.Stream) // the stream may be new
		}
		for _, route := range plan.In {
			log.status.add(RouteState{Stream: route.Stream})
			if err := tx.Declare(route.Stream); err != nil {
				return err
			}
		}
		return nil
	})
	warnOfUnusedGroups(log, typ, plan, groups)
	return log, err
}

// warnOfUnusedGroups names the groups that were left behind when an out route's target changed. Their entries are not sent.
func warnOfUnusedGroups(log *Log, typ string, plan *Plan, groupsByStream map[string][]core.GroupInfo) {
	for stream, groups := range groupsByStream {
		for _, g := range groups {
			used := slices.ContainsFunc(plan.Out, func(r PlannedRoute) bool { return r.Stream == stream && GroupName(typ, plan.Name, r.Topic) == g.Name })
			if !used && strings.HasPrefix(g.Name+":", GroupName(typ, plan.Name, "")+":") {
				log.Warn("no out route uses this group any more", "stream", stream, "group", g.Name, "unsent", g.Lag+int64(g.Pending))
			}
		}
	}
}
