package broker

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weirmq/weir/config"
)

// AdapterType is one kind of item under `adapters` in broker.yaml.
type AdapterType struct {
	// Name is the item's `type`.
	Name string
	// New decodes and checks one item, of which cfg is the whole file. It opens
	// no socket and starts nothing, because `weir check` calls it too.
	New func(cfg *config.Config, item config.Adapter) (Adapter, error)
}

// Adapter connects one protocol to the broker. It writes no file: what it must
// remember goes into streams, groups or Tx.SetState.
type Adapter interface {
	// Open gets ready: it calls Broker.Listen and Tx.Declare, and starts nothing
	// that would have to be stopped. Every adapter is opened before any serves.
	Open(b *Broker) error
	// Serve works until ctx ends, then answers what it has accepted, and returns
	// once its connections and goroutines are gone. The broker takes work until
	// then. An error stops the broker.
	Serve(ctx context.Context) error
}

// Check reports what is wrong with a configuration, adapters included, without
// touching the data directory or the network.
func Check(cfg *config.Config, opts Options) error {
	_, err := newAdapters(cfg, opts.Adapters)
	return err
}

func newAdapters(cfg *config.Config, types []AdapterType) (adapters []Adapter, _ error) {
	names := make([]string, len(types))
	for i, t := range types {
		if slices.Contains(names[:i], t.Name) {
			return nil, fmt.Errorf("two adapter types are called %q", t.Name)
		}
		names[i] = t.Name
	}
	errs := []error{cfg.Validate()}
	for _, item := range cfg.Adapters {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, item.Type) })
		if i < 0 && item.Optional() {
			adapters = append(adapters, nil) // a program that embeds the broker need not link it
			continue
		} else if i < 0 {
			errs = append(errs, item.Errorf("type", "expected one of %s, got %q", strings.Join(names, ", "), item.Type))
			continue
		}
		adapter, err := types[i].New(cfg, item)
		adapters, errs = append(adapters, adapter), append(errs, err)
	}
	return adapters, errors.Join(errs...)
}

// Shared returns the one value of type T that this broker's adapters have in common,
// and calls open to make it the first time. Only an adapter's Open may call it.
func Shared[T any](b *Broker, open func() (T, error)) (value T, err error) {
	if made, ok := b.shared[reflect.TypeFor[T]()]; ok {
		return made.(T), nil
	}
	if value, err = open(); err == nil {
		b.shared[reflect.TypeFor[T]()] = value
	}
	return value, err
}

func (b *Broker) startAdapters(adapters []Adapter) error {
	for i, adapter := range adapters {
		if b.opening = i; adapter == nil {
			continue
		} else if err := adapter.Open(b); errors.Is(err, errLeftOut) {
			b.logger.Warn(err.Error(), "adapter", b.cfg.Adapters[i].Type)
			adapters[i] = nil
		} else if err != nil {
			return err
		}
	}
	// Timers wait for all declarations, so that retention drops nothing which an
	// adapter's group would have held.
	if _, err := b.Submit(func(*Tx) { b.started = true }); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	b.stopAdapters = stop
	b.serving.Go(func() {
		select {
		case <-b.Done():
			stop()
		case <-ctx.Done():
		}
	})
	for i, adapter := range adapters {
		if adapter == nil {
			continue
		}
		b.serving.Go(func() {
			if err := adapter.Serve(ctx); err != nil {
				b.fail(fmt.Errorf("the %s adapter failed: %w", b.cfg.Adapters[i].Type, err))
			}
		})
	}
	return nil
}
