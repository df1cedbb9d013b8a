package broker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weirmq/weir/broker/internal/listen"
	"github.com/weirmq/weir/broker/internal/shard"
	"github.com/weirmq/weir/config"
)

// AdapterType is one kind of item under `adapters` in broker.yaml.
type AdapterType struct {
	// Name is the item's `type`.
	Name string
	// New decodes and checks one item. cfg is the whole file. New must open no socket and start nothing, because
	// `weir check` calls it too.
	New func(cfg *config.Config, item config.Adapter) (Adapter, error)
}

// Adapter connects one protocol to the broker. It writes no file: what it must remember goes into streams, groups
// or Tx.SetState.
//
// In a cluster, only the leader opens its adapters. A node makes new ones each time that it comes to lead.
type Adapter interface {
	// Open prepares to serve, by calling Broker.Listen and Tx.Declare for instance. It must start nothing that would
	// have to be stopped. Every adapter is opened before any serves.
	Open(b *Broker) error
	// Serve works until ctx ends. It then answers the requests that it has accepted, and returns once its connections
	// and goroutines are gone. The broker takes work until then. An error stops the broker.
	Serve(ctx context.Context) error
}

// Port is an Adapter with one listener, which it can describe before it is opened. Every node of a cluster then
// listens there, and a follower passes the connections on to the leader. Any other adapter listens only on the leader.
type Port interface {
	Adapter
	// ListenOptions returns what Open gives to Listen.
	ListenOptions() ListenOptions
}

// Attendant is an Adapter that also answers while the broker cannot, as health checks must. It lasts as long as the
// node, and keeps its connections when leadership moves. In a cluster, its Open and Serve are called once for each
// time that the node leads.
type Attendant interface {
	Adapter
	// Attend is called before the data is recovered. The Attendant may use b for Activity, Addresses, Listen, Logger
	// and NeedsLogin. For everything else it uses the Broker that Open gets. The node calls leave when it closes, once
	// every adapter's Serve has returned.
	Attend(b *Broker) (leave func())
}

func (n *node) attends(adapter int) bool {
	_, ok := n.adapters[adapter].(Attendant)
	return ok
}

// Check reports what is wrong with a configuration, adapters included. It touches neither the data directory nor
// the network.
func Check(cfg *config.Config, opts Options) error {
	_, err := newAdapters(cfg, opts.Adapters)
	return err
}

func newAdapters(cfg *config.Config, types []AdapterType) (adapters []Adapter, _ error) {
	for i, t := range types {
		if slices.ContainsFunc(types[:i], func(other AdapterType) bool { return other.Name == t.Name }) {
			return nil, fmt.Errorf("two adapter types are called %q", t.Name)
		}
	}
	errs := []error{cfg.Validate()}
	for _, item := range cfg.Adapters {
		adapter, err := newAdapter(cfg, item, types)
		adapters, errs = append(adapters, adapter), append(errs, err)
	}
	return adapters, errors.Join(errs...)
}

// newAdapter returns nil for a default adapter whose type is missing, since a program that embeds the broker need
// not link it.
func newAdapter(cfg *config.Config, item config.Adapter, types []AdapterType) (none Adapter, _ error) {
	var names []string
	for _, t := range types {
		if strings.EqualFold(t.Name, item.Type) {
			return t.New(cfg, item)
		}
		names = append(names, t.Name)
	}
	if item.Optional() {
		return none, nil
	}
	return nil, item.Errorf("type", "expected one of %s, got %q", strings.Join(names, ", "), item.Type)
}

// Shared returns the one value of type T that this broker's adapters have in common, and calls open to make it the
// first time. Only an adapter's Open may call it.
func Shared[T any](b *Broker, open func() (T, error)) (value T, err error) {
	if made, ok := b.latest().shared[reflect.TypeFor[T]()]; ok {
		return made.(T), nil
	}
	if value, err = open(); err == nil {
		b.latest().shared[reflect.TypeFor[T]()] = value
	}
	return value, err
}

var errLeftOut = errors.New("a default listener is left out")

// Listen binds a port. Only an adapter's Open or Attend may call it.
func (b *Broker) Listen(opts ListenOptions) (*Listener, error) {
	n, attendant := b.node, b.node.attends(b.adapter)
	// A Listener from Open ends with the term, also an Attendant's if the node may have another term.
	lasting := attendant && (b.term == nil || n.cluster == nil)
	routing := listen.Direct // Bind returns the node's own port if this adapter is a Port
	if lasting && n.cluster != nil {
		routing = listen.Local
	}
	p, err := n.ports.Bind(n.cfg, b.adapter, opts, routing)
	// A default listener gives way to another program, unless clients might send that program one of this broker's
	// passwords, or a health check would find it.
	if errors.Is(err, listen.ErrInUse) && opts.Item.Optional() && !attendant && len(n.cfg.Users) == 0 && n.cluster == nil {
		return nil, fmt.Errorf("%w: %s is in use; list `adapters` in broker.yaml to give it another address or to do without it", errLeftOut, opts.Config.Listen)
	} else if err != nil {
		return nil, err
	} else if lasting {
		return listen.NewListener(p), nil
	}
	return b.term.newListener(p), nil
}

// Relayed is an entry for the function that an adapter has given to Tx.Relay.
type Relayed = shard.Relayed
