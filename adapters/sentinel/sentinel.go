// Package sentinel tells Redis clients where the leader's RESP port is, as Redis
// Sentinel does. docs/sentinel.md describes it.
// It may import broker, core, config and the shared internal packages, but no other adapter.
package sentinel

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/nodename"
)

const (
	ownType  = "sentinel"
	respType = "resp"
)

// Type is the adapter that broker.yaml calls "sentinel".
var Type = broker.AdapterType{Name: ownType, New: newAdapter}

type adapterKeys struct {
	broker.ListenConfig `yaml:",inline"`
	Name                string `yaml:"name"`
}

// adapter is a [broker.Attendant], so that every node answers for itself, leader or not.
type adapter struct {
	opts broker.ListenOptions
	name string

	b        *broker.Broker
	life     context.Context
	listener *broker.Listener // nil until the port is bound
	running  sync.WaitGroup
	lastID   atomic.Int64
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	k := adapterKeys{ListenConfig: broker.ListenConfig{Listen: "127.0.0.1:26379"}, Name: "weir"}
	if err := item.Decode(&k); err != nil {
		return nil, err
	}
	errs := []error{k.Check(cfg, item)}
	if !nodename.Valid(k.Name) {
		errs = append(errs, item.Errorf("name", "expected 1 to 63 letters, digits, dots, dashes and underscores, starting with a letter or digit, got %q", k.Name))
	}
	if !slices.ContainsFunc(cfg.Adapters, func(other config.Adapter) bool { return strings.EqualFold(other.Type, respType) }) {
		errs = append(errs, item.Errorf("type", "a sentinel sends clients to the resp adapter, and there is none; add {type: resp}"))
	}
	opts := broker.ListenOptions{
		Config: k.ListenConfig, Item: item, Refusal: []byte("-ERR max number of clients reached\r\n"), SendsTo: respType,
	}
	return &adapter{opts: opts, name: k.Name}, errors.Join(errs...)
}

// ListenOptions implements [broker.Port], so that a follower whose port is taken does not start.
func (a *adapter) ListenOptions() broker.ListenOptions { return a.opts }

func (a *adapter) Attend(b *broker.Broker) (leave func()) {
	life, end := context.WithCancel(context.Background())
	a.b, a.life = b, life
	_ = a.Open(b) // the broker calls Open again, and reports a locked data directory before a busy port
	return func() {
		end()
		a.running.Wait()
	}
}

func (a *adapter) Open(b *broker.Broker) (err error) {
	if a.listener != nil {
		return nil
	} else if a.listener, err = b.Listen(a.opts); err == nil {
		a.running.Go(func() { a.listener.Serve(a.life, a.serve) })
	}
	return err
}

func (*adapter) Serve(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
