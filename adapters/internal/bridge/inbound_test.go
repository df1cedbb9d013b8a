package bridge

import (
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/peer"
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
			case stream == "invalid":
				return core.ErrInvalid
			}
			stored = append(stored, topic+stream)
			return nil
		}})
	}
	offer("1", "a")
	offer("2", "a", "invalid", "full", "b")
	offer("3")
	offer("4", "a")
	peer.Eventually(t, "retries", func() bool { return logged.count("held back") >= 2 })
	if first := <-acked; first != "1" || len(acked) > 0 {
		t.Fatalf("acknowledged %q and %d more", first, len(acked))
	}
	room.Store(true)
	in.Drain(t.Context())
	if rest := <-acked + <-acked + <-acked; rest != "234" || !slices.Equal(stored, []string{"1a", "2a", "2full", "2b", "4a"}) {
		t.Fatalf("acknowledged %q, stored %q", rest, stored)
	}
	logged.expect(t, "topic=2 stream=invalid", 1)
}

func TestInboundIsBoundedAndClosesWhileHeldBack(t *testing.T) {
	log, logged := newTestLog()
	in := StartInbound(adaptertest.Start(t, "adapters: []").Broker, log)
	defer in.Close()
	lossy := Arrival{Size: intakeBytes/8 - arrivalOverhead, Streams: []string{"s"}, Store: func(*broker.Tx, string) error { return core.ErrFull }}
	for range 6 {
		in.Offer(lossy)
	}
	logged.expect(t, "for lack of room", 2)

	reliable := lossy
	reliable.Ack = func() { t.Error("acknowledged a message that was not stored") }
	began, taken := time.Now(), 0
	for in.Offer(reliable) {
		taken++
	}
	if waited := time.Since(began); taken != 4 || waited < longestOffer || waited > 5*longestOffer {
		t.Fatalf("took %d, and refused the next after %v", taken, waited)
	}
}
