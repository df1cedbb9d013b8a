package broker_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const plain = "adapters: []\nstreams: {s: {subjects: [\"s.>\"], groups: {g: {}}}}\n"

// bubble runs a test with a fake clock, in which synctest.Wait returns once
// the broker has done all that it can.
func bubble(t *testing.T, yaml string, test func(*testing.T, *adaptertest.Broker)) {
	synctest.Test(t, func(t *testing.T) { test(t, adaptertest.Start(t, yaml)) })
}

func add(stream string, values ...string) func(*broker.Tx) error {
	return func(tx *broker.Tx) error {
		for _, value := range values {
			if _, err := tx.Append(stream, [][]byte{[]byte("data"), []byte(value)}, core.AppendOptions{}); err != nil {
				return err
			}
		}
		return nil
	}
}

func length(b *adaptertest.Broker, stream string) (n int64) {
	b.Must(func(tx *broker.Tx) error {
		info, _ := tx.Stream(stream)
		n = info.Len
		return nil
	})
	return n
}

func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// started runs fn in the background, and lets it get as far as it can.
func started[T any](fn func() T) chan T {
	result := make(chan T, 1)
	go func() { result <- fn() }()
	synctest.Wait()
	return result
}

// revealers starts everything that could reveal a write to the stream s, and then the write.
func revealers(t *testing.T, b *adaptertest.Broker) (*adaptertest.Hold, map[string]chan error) {
	ctx := t.Context()
	member, _ := b.Join(ctx, broker.MemberOptions{Stream: "s", Group: "g", Window: 1})
	tail, _ := b.Tail(ctx, broker.TailOptions{Stream: "s"})
	outbox := broker.NewOutbox[string](b.Broker, 100)
	b.Must(func(tx *broker.Tx) error {
		_, err := tx.Subscribe(broker.SubscribeOptions{Subject: "s"}, func(o broker.Offer) { outbox.Put(o.Subject, 1, o.Commit) })
		return err
	})
	hold := b.HoldSync()
	return hold, map[string]chan error{
		"member": started(func() error { _, err := member.Next(ctx); return err }),
		"tail":   started(func() error { _, err := tail.Next(ctx); return err }),
		"subscriber": started(func() error {
			for range outbox.Batches() {
				return nil
			}
			return errors.New("nothing came")
		}),
		"write": started(func() error { return b.Do(ctx, add("s", "x")) }),
		"read":  started(func() error { return b.Do(ctx, func(tx *broker.Tx) error { _, err := tx.Stream("s"); return err }) }),
	}
}

func TestNothingRevealsAWriteWhileItsSyncIsHeld(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		b.Must(add("other", "x"))
		hold, results := revealers(t, b)
		for name, result := range results {
			expect(t, name+fmt.Sprint(len(result)), name+"0")
		}
		expect(t, length(b, "other"), 1) // saw nothing uncommitted, so it does not wait
		hold.Release()
		for _, result := range results {
			expect(t, <-result, nil)
		}
	})
}

func TestNothingIsAcknowledgedAfterAFailedSync(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		hold, results := revealers(t, b)
		hold.Fail()
		<-b.Done()
		results["later write"] = started(func() error { return b.Do(t.Context(), add("s", "y")) })
		for name, result := range results {
			if <-result == nil {
				t.Errorf("the %s succeeded", name)
			}
		}
		if b.Close() == nil {
			t.Error("Close hid the failure")
		}
	})
}

func TestOneSyncServesAllWhoWaited(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		hold := b.HoldSync()
		commits := map[broker.Commit]int{}
		for i := range 100 {
			c, _ := b.Submit(func(tx *broker.Tx) { _ = add(fmt.Sprint(i), "x")(tx) })
			commits[c]++
			hold.Reached()
		}
		expect(t, len(commits), 2)
	})
}

func TestWritersWaitWhileTheBatchIsFull(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		hold, steps := b.HoldSync(), make(chan struct{}, 50)
		result := started(func() error {
			return b.Do(t.Context(), func(tx *broker.Tx) error {
				for range cap(steps) {
					_ = add("s", strings.Repeat("x", 500_000))(tx)
					steps <- struct{}{}
					tx.Step()
				}
				return nil
			})
		})
		expect(t, len(steps), 6) // one batch being synced, and one open
		hold.Release()
		expect(t, <-result, nil)
		b.Restart()
		expect(t, length(b, "s"), 50)
	})
}

func TestIntervalAnswersFirstAndSyncsLater(t *testing.T) {
	bubble(t, plain+"sync: 1s\n", func(t *testing.T, b *adaptertest.Broker) {
		hold, start := b.HoldSync(), time.Now()
		b.Must(add("s", "x"))
		expect(t, time.Since(start), 0)
		hold.Fail()
		expect(t, time.Since(start), time.Second)
		<-b.Done()
	})
}

func TestStreamExpiresWithNobodyAsking(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		b.Must(add("job", "x"))
		b.Must(func(tx *broker.Tx) error { return tx.Expire("job", tx.Now()+300_000) })
		b.Restart()
		start := time.Now()
		tail, _ := b.Tail(t.Context(), broker.TailOptions{Stream: "job", FromEnd: true})
		_, err := tail.Next(t.Context())
		expect(t, err, core.ErrNoStream)
		expect(t, time.Since(start), 300_001*time.Millisecond)
	})
}

func TestPanicStopsTheBrokerAndLogsNothing(t *testing.T) {
	cfg, _ := config.Parse([]byte(plain), filepath.Join(t.TempDir(), "broker.yaml"))
	b, err := broker.Open(t.Context(), cfg, broker.Options{})
	expect(t, err, nil)
	func() {
		defer func() { expect(t, recover(), any("half done")) }()
		_, _ = b.Submit(func(tx *broker.Tx) { _ = add("half", "x")(tx); panic("half done") })
	}()
	expect(t, b.Close() != nil, true)
	b, err = broker.Open(t.Context(), cfg, broker.Options{})
	expect(t, err, nil)
	defer b.Close()
	expect(t, b.Do(t.Context(), func(tx *broker.Tx) error { _, err := tx.Stream("half"); return err }), core.ErrNoStream)
}

func TestCloseKeepsEveryAcknowledgedWrite(t *testing.T) {
	b := adaptertest.Start(t, plain)
	running, told := b.Broker, make([]int64, 8)
	var writers sync.WaitGroup
	for i := range told {
		writers.Go(func() {
			for running.Do(context.Background(), add("s", "x")) == nil {
				told[i]++
			}
		})
	}
	b.Until("s", func(tx *broker.Tx) bool { info, _ := tx.Stream("s"); return info.Len > 200 })
	b.Restart()
	writers.Wait()
	var total int64
	for _, n := range told {
		total += n
	}
	expect(t, length(b, "s"), total)
	expect(t, running.Do(t.Context(), add("s", "x")), broker.ErrClosed)
}
