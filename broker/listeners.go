package broker

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/weirmq/weir/config"
)

// errLeftOut says that a default listener does not run, and the others do.
var errLeftOut = errors.New("a default listener is left out")

// mayLeaveOut reports whether the broker starts without a listener whose port is taken. It does
// only for a default one to which nobody would send a password of this broker's.
func (b *Broker) mayLeaveOut(item config.Adapter) bool {
	return item.Optional() && item.Type != "admin" && len(b.cfg.Users) == 0 && b.cluster == nil
}

// Listen binds a port. Only an adapter's Open or Attend may call it.
func (b *Broker) Listen(opts ListenOptions) (*Listener, error) {
	for _, l := range b.allListeners() {
		if l.routed != nil && l.adapter == b.opening && l.opts.Config.Listen == opts.Config.Listen {
			return l, nil // it was bound for a follower
		}
	}
	if err := opts.Config.Check(b.cfg, opts.Item); err != nil {
		return nil, err
	}
	secure, err := opts.Config.TLS.load(opts.Item)
	if err != nil {
		return nil, err
	}
	gate, err := b.sharedGate()
	if err != nil {
		return nil, err
	}
	socket, err := b.bind(opts)
	if errors.Is(err, syscall.EADDRINUSE) && b.mayLeaveOut(opts.Item) {
		return nil, fmt.Errorf("%w: %s is in use; list `adapters` in broker.yaml to give it another address or to do without it", errLeftOut, opts.Config.Listen)
	} else if errors.Is(err, syscall.EADDRINUSE) {
		return nil, opts.Item.Errorf("listen", "%s is already in use: stop the program that has it, "+
			"or give the %s adapter another `listen` under `adapters` in broker.yaml, or leave it out there. "+
			"Only the adapters in that list run, as in adapters: [{type: resp}, {type: admin, listen: \"127.0.0.1:8223\"}]",
			opts.Config.Listen, opts.Item.Type)
	} else if err != nil {
		return nil, opts.Item.Errorf("listen", "%w", err)
	}
	l := &Listener{
		b: b, opts: opts, socket: socket, gate: gate, loginTime: loginTime, adapter: b.opening,
		conns: map[*Conn]struct{}{}, warnedAt: map[string]time.Time{}, closed: make(chan struct{}),
	}
	l.close = sync.OnceValue(func() error {
		close(l.closed)
		return socket.Close()
	})
	l.tls.Store(secure)
	listeners := append(slices.Clone(b.allListeners()), l)
	slices.SortStableFunc(listeners, func(x, y *Listener) int { return x.adapter - y.adapter })
	if b.cluster != nil {
		l.routed, l.opening = make(chan *Conn), make(chan struct{}, mostOpening)
		defer func() { go l.routeLoop(b.attendants[l.adapter]) }()
	}
	b.listeners.Store(&listeners)
	return l, nil
}

// bind leaves a cluster's ports to the node, which keeps them from one broker to the next.
func (b *Broker) bind(opts ListenOptions) (net.Listener, error) {
	if b.cluster == nil || b.hasTenure() {
		return net.Listen("tcp", opts.Config.Listen)
	}
	return b.cluster.node.Socket(b.opening, opts.Item.Type, opts.Config.Listen)
}

func (b *Broker) allListeners() []*Listener {
	if listeners := b.listeners.Load(); listeners != nil {
		return *listeners
	}
	return nil
}

// closeListeners is for those that no adapter has served, as on a follower.
func (b *Broker) closeListeners() {
	var closing sync.WaitGroup
	for _, l := range b.allListeners() {
		if _ = l.Close(); l.routed != nil { // most are closed already
			closing.Go(l.Drain)
		}
	}
	closing.Wait()
}

// hangUp closes every listener and connection, whatever they are owed.
func (b *Broker) hangUp() {
	for _, l := range b.allListeners() {
		_ = l.Close() // it may be closed already
		for _, c := range l.open() {
			_ = c.Close() // likewise
		}
	}
}

// Address is where one adapter listens.
type Address struct {
	// Type is the adapter's.
	Type string
	Addr net.Addr
}

// Addresses returns where the adapters listen, in the order of the configuration.
func (b *Broker) Addresses() []Address {
	listeners := b.allListeners()
	addresses := make([]Address, len(listeners))
	for i, l := range listeners {
		addresses[i] = Address{l.opts.Item.Type, l.Addr()}
	}
	return addresses
}
