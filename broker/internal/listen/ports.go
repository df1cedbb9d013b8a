// Package listen owns a node's client sockets: its ports, the connections to them, their TLS and logins, and
// the tunnels through which a follower passes clients on to the leader.
//
// A [Port] lasts as long as its node. An adapter gets its connections from a [Listener], which in a cluster lasts
// only while the node leads.
//
// It may import config, and the packages access, budget, commit and poll beside it. It knows nothing of shards.
package listen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/budget"
	"github.com/weirmq/weir/broker/internal/poll"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/admission"
	"github.com/weirmq/weir/internal/network"
	"github.com/weirmq/weir/internal/replica"
)

// Ports has all of a node's ports. It is safe for concurrent use.
type Ports struct {
	Network network.Network
	Logger  *slog.Logger
	Users   *access.Users
	// Gate applies max_connections to all ports together.
	Gate *admission.Gate
	// Budget applies max_client_memory likewise.
	Budget *budget.Budget
	// Cluster is nil for a single node.
	Cluster replica.Router

	loops poll.Loops

	mu   sync.Mutex // guards list
	list []*Port    // in the order of the configuration; replaced, never changed
}

// Routing says who serves a port's clients.
type Routing uint8

const (
	// Direct is for a port that is open only while its adapter serves it.
	Direct Routing = iota
	// Local is for a port that every node of a cluster serves by itself.
	Local
	// ToLeader is for a port on which a follower passes its clients on to the leader.
	ToLeader
)

// ErrInUse is matched by the error for an address that another program has.
var ErrInUse error = syscall.EADDRINUSE

// Bind opens a port for the adapter with that index in cfg, or returns the port that the adapter already has there.
func (ps *Ports) Bind(cfg *config.Config, adapter int, opts Options, routing Routing) (*Port, error) {
	for _, p := range ps.All() {
		if p.routing != Direct && p.adapter == adapter && p.opts.Config.Listen == opts.Config.Listen {
			return p, nil
		}
	}
	secure, err := opts.Config.check(cfg, opts.Item)
	if err != nil {
		return nil, err
	}
	socket, err := ps.Network.Listen(opts.Config.Listen)
	if errors.Is(err, ErrInUse) {
		return nil, inUse{opts.Item.Errorf("listen", "%s is already in use: stop the program that has it, "+
			"or give the %s adapter another `listen` under `adapters` in broker.yaml, or leave it out there. "+
			"Only the adapters in that list run, as in adapters: [{type: resp}, {type: admin, listen: \"127.0.0.1:8223\"}]",
			opts.Config.Listen, opts.Item.Type)}
	} else if err != nil {
		return nil, opts.Item.Errorf("listen", "%w", err)
	}
	p := newPort(ps, adapter, opts, routing, socket)
	p.tls.Store(secure)

	ps.mu.Lock()
	ps.list = append(slices.Clone(ps.list), p)
	slices.SortStableFunc(ps.list, func(x, y *Port) int { return cmp.Compare(x.adapter, y.adapter) })
	ps.mu.Unlock()
	if routing != Direct {
		go p.routeLoop()
	}
	return p, nil
}

type inUse struct{ error }

func (e inUse) Unwrap() []error { return []error{e.error, ErrInUse} }

// All returns the ports in the order of the configuration.
func (ps *Ports) All() []*Port {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.list
}

// ofType returns the ports of one type of adapter, in the order of the configuration.
func (ps *Ports) ofType(typ string) []*Port {
	return slices.DeleteFunc(slices.Clone(ps.All()), func(p *Port) bool { return !strings.EqualFold(p.opts.Item.Type, typ) })
}

// Advertised returns the address of the first port of each type, for other nodes to tell their clients. It puts
// host in place of an address such as 0.0.0.0.
func (ps *Ports) Advertised(host string) map[string]string {
	addresses := map[string]string{}
	for _, p := range slices.Backward(ps.All()) {
		at := p.Addr().(*net.TCPAddr)
		address := at.String()
		if at.IP.IsUnspecified() {
			address = net.JoinHostPort(host, fmt.Sprint(at.Port))
		}
		addresses[strings.ToLower(p.Type())] = address
	}
	return addresses
}

// PrepareReload checks the ports against a new configuration, and reads their certificates again. Calling apply
// then replaces the users and the certificates, and disconnects the clients that have lost their access.
func (ps *Ports) PrepareReload(cfg *config.Config) (apply func(), _ error) {
	var updates []func(neededLogin bool)
	for _, p := range ps.All() {
		secure, err := p.opts.Config.check(cfg, p.opts.Item) // with the keys that the port was started with
		if err != nil {
			return nil, err
		}
		updates = append(updates, func(neededLogin bool) {
			p.tls.Store(secure)
			for _, c := range p.conns.all() {
				if c.login.Revoked(neededLogin) {
					c.Drop("a reload has changed what its user may do")
				}
			}
		})
	}
	return func() {
		neededLogin := ps.Users.NeedsLogin()
		ps.Users.Set(cfg.Users)
		for _, update := range updates {
			update(neededLogin)
		}
	}, nil
}

// lastAnswerTime is how long EndTerm waits for answers that are under way, such as that to a request to hand over.
const lastAnswerTime = 250 * time.Millisecond

// EndTerm is called when the node stops leading. It ends the connections that followers had passed on, and removes
// the ports that only a leader has.
func (ps *Ports) EndTerm() {
	var passed []*Conn
	for _, p := range ps.All() {
		passed = append(passed, slices.DeleteFunc(p.conns.all(), func(c *Conn) bool { return c.passed == nil })...)
	}
	for _, c := range passed {
		c.StopReading()
	}
	late, cancel := context.WithTimeout(context.Background(), lastAnswerTime)
	defer cancel()
	for _, c := range passed {
		select {
		case <-c.life.Done():
		case <-late.Done():
		}
		_ = c.Close() // it may be closed already
	}
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.list = slices.DeleteFunc(slices.Clone(ps.list), func(p *Port) bool { return p.routing == Direct })
}

// Close closes every port, and gives the connections that are left 5 seconds to finish.
func (ps *Ports) Close() {
	var closing sync.WaitGroup
	for _, p := range ps.All() {
		_ = p.close() // most are closed already
		closing.Go(p.conns.drain)
	}
	closing.Wait()
}
