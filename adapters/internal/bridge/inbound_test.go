package bridge

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestFullStreamHoldsEverythingBack(t *testing.T) {
	log, logged := newTestLog()
	in := StartInbound(adaptertest.Start(t, "adapters: []").Broker, log)
	defer in.Close()
	var room atomic.Bool
	var stored []string
	acked := make(chan string, 4)
	offer := func(topic string, streams ...string) {
		in.Offer(Arrival{Topic: topic, Streams: streams, Ack: func() { acked <- topic }, Store: func(_ *broker.Tx, stream string) error {
			switch {
			case stream == "full" && !room.Load():
				return core.ErrFull
			case stream == "small":
				return core.ErrTooLarge
			}
			stored = append(stored, topic+stream)
			return nil
		}})
	}
	offer("1", "a")
	offer("2", "a", "small", "full", "b")
	offer("3")
	offer("4", "a")
	testserver.Eventually(t, "retries", func() bool { return logged.count("held back") >= 2 })
	if first := <-acked; first != "1" || len(acked) > 0 {
		t.Fatalf("acknowledged %q and %d more", first, len(acked))
	}
	room.Store(true)
	in.Drain(t.Context())
	if rest := <-acked + <-acked + <-acked; rest != "234" || !slices.Equal(stored, []string{"1a", "2a", "2full", "2b", "4a"}) {
		t.Fatalf("acknowledged %q, stored %q", rest, stored)
	}
	logged.expect(t, `topic=2 cause="too large" stream=small`, 1)
}

func TestLiveMessagesAreLostOnlyToAStreamThatRefusesAndAreCounted(t *testing.T) {
	log, logged := newTestLog()
	in := StartInbound(adaptertest.Start(t, "adapters: []").Broker, log)
	live := Arrival{Size: maxQueuedBytes/4 - arrivalOverhead, Streams: []string{"s"}, Store: func(*broker.Tx, string) error { return core.ErrFull }}
	for range 6 {
		in.OfferLive(t.Context(), live)
	}
	logged.expect(t, "buffer is full", 2)

	resent := live
	resent.Ack = func() { t.Error("acknowledged a message that was not stored") }
	in.Offer(resent)
	in.Close()
	logged.expect(t, "the bridge stopped", 4)
	if got := log.status.state.Routes[0].Lost; got != 6 {
		t.Errorf("counted %d as lost", got)
	}
}

func TestLiveMessagesWaitForASlowDisk(t *testing.T) {
	log, logged := newTestLog()
	b := adaptertest.Start(t, "adapters: []")
	in := StartInbound(b.Broker, log)
	defer in.Close()
	var stored atomic.Int64
	live := Arrival{Size: maxQueuedBytes / 4, Streams: []string{"s"}, Store: func(tx *broker.Tx, stream string) error {
		stored.Add(1)
		return SizeLimit(0).Append(tx, stream, [][]byte{[]byte("data"), nil})
	}}
	hold := b.HoldSync()
	ctx, offered := context.WithCancel(t.Context())
	go func() {
		defer offered()
		for range 20 {
			in.OfferLive(ctx, live)
		}
	}()
	testserver.Eventually(t, "a reader that waits", func() bool {
		in.queue.mu.Lock()
		defer in.queue.mu.Unlock()
		return in.queue.changed != nil && in.queue.bytes >= maxQueuedBytes && stored.Load() == 4
	})
	hold.Release()
	<-ctx.Done()
	if in.Drain(t.Context()); stored.Load() != 20 {
		t.Errorf("stored %d", stored.Load())
	}
	logged.expect(t, "lost", 0)
}

func TestCountingDoesNotEnterTheShard(t *testing.T) {
	b := adaptertest.Start(t, "adapters: []")
	log, err := Open(b.Broker, "test-bridge", &Plan{Name: "plant"})
	if err != nil {
		t.Fatal(err)
	}
	b.Must(func(tx *broker.Tx) error {
		log.Gap([]string{"s"}, 3, "missed")
		if got := tx.Counters(); got["test_bridge_gaps"] != 1 || got["test_bridge_lost_messages"] != 3 {
			t.Errorf("the counters are %v", got)
		}
		return nil
	})
}
