// Package admission decides which connections a process keeps, so that they never use up
// its file descriptors, and those that do not log in never keep users out.
//
// Every connection enters as a stranger. It then becomes a client, which counts towards
// max_connections, or on a follower is relayed to the leader, which counts it. When there is no
// room for a new connection, the oldest stranger is closed. It imports no other package of Weir's.
package admission

import (
	"container/list"
	"sync"
	"time"
)

// A stranger is not closed before it has had graceEach for every stranger there is, up to
// mostGrace. So a flood of connections waits in the system's backlog, and cannot push out a user
// who is about to log in.
const (
	graceEach = 2 * time.Millisecond
	mostGrace = time.Second
)

// Gate is safe for concurrent use.
type Gate struct {
	limits Limits
	turn   chan struct{} // lets one connection enter at a time, in order of arrival
	freed  chan struct{} // tells that one to look for room again

	mu               sync.Mutex // guards the fields below, and those of each Place
	clients, relayed int
	// The strangers, oldest first. Those whose password is being checked are listed apart.
	waiting, checking list.List
}

// Place is one connection's standing at a Gate. It must not be copied once it has entered.
type Place struct {
	gate    *Gate
	evict   func()
	since   time.Time
	queued  bool       // it waits for a tunnel, and so has had no chance to log in
	count   *int       // for a client or a relayed connection
	queue   *list.List // for a stranger
	element *list.Element
}

// New returns an empty Gate.
func New(limits Limits) *Gate {
	return &Gate{limits: limits, turn: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
}

// Limits returns what New was given.
func (g *Gate) Limits() Limits { return g.limits }

// Full reports whether no further stranger could become a client now.
func (g *Gate) Full() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.clients >= g.limits.Clients
}

// Enter makes p a stranger, whose connection evict closes. It may wait a second for room.
// It reports false if there is no room and no stranger to close.
func (g *Gate) Enter(p *Place, evict func()) bool { return g.enter(p, evict, g.limits.Total) }

// EnterPassed is Enter for a connection that a follower passes on. A follower cannot tell which of its
// relayed connections have logged in, so the leader closes strangers well before the follower is full.
func (g *Gate) EnterPassed(p *Place, evict func()) bool {
	return g.enter(p, evict, g.limits.Total-2*g.limits.Spare)
}

func (g *Gate) enter(p *Place, evict func(), total int) bool {
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	for {
		g.mu.Lock()
		strangers := g.waiting.Len() + g.checking.Len()
		if strangers < g.limits.Strangers && strangers+g.clients+g.relayed < total {
			p.gate, p.evict, p.since = g, evict, time.Now()
			p.queue, p.element = &g.waiting, g.waiting.PushBack(p)
			g.mu.Unlock()
			return true
		} else if strangers == 0 {
			g.mu.Unlock()
			return false
		}
		oldest := g.oldest()
		grace := min(time.Duration(strangers)*graceEach, mostGrace)
		if oldest.queued {
			grace = mostGrace
		}
		if grace -= time.Since(oldest.since); grace <= 0 {
			oldest.vacate()
			g.mu.Unlock()
			oldest.evict()
			continue
		}
		g.mu.Unlock()
		select {
		case <-g.freed:
		case <-time.After(grace):
		}
	}
}

// oldest spares the strangers whose password is being checked, unless they are the majority.
func (g *Gate) oldest() *Place {
	if g.checking.Len() > g.waiting.Len() {
		return g.checking.Front().Value.(*Place)
	}
	return g.waiting.Front().Value.(*Place)
}

// vacate is called with the Gate's lock held.
func (p *Place) vacate() {
	if p.count != nil {
		*p.count--
	} else if p.queue != nil {
		p.queue.Remove(p.element)
	}
	p.count, p.queue, p.element = nil, nil, nil
	p.gate.wake()
}

func (g *Gate) wake() {
	select {
	case g.freed <- struct{}{}:
	default:
	}
}

// Admit makes a stranger a client. It reports false if there is no room, or p has left.
func (p *Place) Admit() bool { return p.settle(&p.gate.clients, p.gate.limits.Clients) }

// Relay is Admit for a stranger that the leader counts from now on.
func (p *Place) Relay() bool { return p.settle(&p.gate.relayed, p.gate.limits.Total) }

func (p *Place) settle(count *int, most int) bool {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if p.queue != nil && *count < most && g.clients+g.relayed < g.limits.Total-g.limits.Spare {
		p.vacate()
		p.count = count
		*count++
	}
	return p.count != nil
}

// Checking says that a stranger's password is being checked, until done is called.
// If it is then still a stranger, it is the first to be closed.
func (p *Place) Checking() (done func()) {
	g := p.gate
	move := func(to *list.List, push func(any) *list.Element) {
		g.mu.Lock()
		defer g.mu.Unlock()
		if p.queue != nil {
			p.queue.Remove(p.element)
			p.queue, p.element = to, push(p)
		}
	}
	move(&g.checking, g.checking.PushBack)
	return func() { move(&g.waiting, g.waiting.PushFront) }
}

// SetQueued says whether a stranger waits for a tunnel to the leader. Meanwhile it has the longest grace,
// so that a follower accepts no faster than the leader does. Its usual grace starts afterwards.
func (p *Place) SetQueued(queued bool) {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	p.queued, p.since = queued, time.Now()
	p.gate.wake()
}

// EndRelay makes a relayed connection, which the leader no longer counts, the first stranger to be closed.
func (p *Place) EndRelay() {
	g := p.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if p.count == &g.relayed {
		p.vacate()
		p.queue, p.element = &g.waiting, g.waiting.PushFront(p)
	}
}

// Leave frees a place that has entered. It may be called more than once.
func (p *Place) Leave() {
	p.gate.mu.Lock()
	defer p.gate.mu.Unlock()
	p.vacate()
}
