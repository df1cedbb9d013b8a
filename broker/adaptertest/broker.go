// Package adaptertest tests adapters. [Run] is the contract that every adapter
// must pass, and [Start] gives a broker whose syncs a test can hold and fail.
// It is for tests, and may import any package.
package adaptertest

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

// patience is how long a test waits for something that should happen at once.
const patience = 30 * time.Second

var errSync = errors.New("the test failed this sync")

// Broker is a real broker on a temporary data directory. It is closed when the
// test ends.
type Broker struct {
	*broker.Broker
	t    testing.TB
	cfg  *config.Config
	opts broker.Options

	mu   sync.Mutex // guards hold
	hold *Hold
}

// Start opens a broker from the text of a broker.yaml. Give listeners port 0.
func Start(t testing.TB, yaml string, types ...broker.AdapterType) *Broker {
	t.Helper()
	cfg, err := config.Parse([]byte(yaml), filepath.Join(t.TempDir(), "broker.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	b := &Broker{t: t, cfg: cfg, opts: broker.Options{Adapters: types, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}}
	b.opts.Disk.FS = holdingDisk{b: b}
	b.open()
	t.Cleanup(b.stop)
	return b
}

func (b *Broker) open() {
	b.t.Helper()
	opened, err := broker.Open(context.Background(), b.cfg, b.opts)
	if err != nil {
		b.t.Fatal(err)
	}
	b.Broker = opened
}

func (b *Broker) stop() {
	if hold := b.currentHold(); hold != nil {
		hold.Release()
	}
	if err := b.Close(); err != nil && !errors.Is(err, errSync) {
		b.t.Errorf("closing the broker: %v", err)
	}
}

// Restart closes the broker and opens it again on the same data. A listener on
// port 0 gets another port.
func (b *Broker) Restart() {
	b.t.Helper()
	b.stop()
	b.open()
}

// Addr returns the host and port of the first listener.
func (b *Broker) Addr() string { return b.Addresses()[0].Addr.String() }

// Must runs fn as Do does, and ends the test on an error.
func (b *Broker) Must(fn func(*broker.Tx) error) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := b.Do(ctx, fn); err != nil {
		b.t.Fatal(err)
	}
}

// Until waits for a condition on a stream to hold, durably or not, and ends the
// test if it does not within 30 seconds.
func (b *Broker) Until(stream string, condition func(*broker.Tx) bool) {
	b.t.Helper()
	holds := make(chan struct{})
	check := func(tx *broker.Tx) bool {
		ok := condition(tx)
		if ok {
			close(holds)
		}
		return ok
	}
	_, err := b.Submit(func(tx *broker.Tx) {
		if !check(tx) {
			tx.Wait(broker.WaitOptions{Streams: []string{stream}, On: core.ChangedPending}, check)
		}
	})
	if err != nil {
		b.t.Fatal(err)
	}
	await(b.t, holds, "a condition on stream "+stream)
}

func await[T any](t testing.TB, ch <-chan T, what string) (value T) {
	t.Helper()
	select {
	case value = <-ch:
	case <-time.After(patience):
		t.Fatalf("gave up waiting for %s", what)
	}
	return value
}
