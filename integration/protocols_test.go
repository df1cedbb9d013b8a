package integration

import (
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const fourProtocols = `adapters:
  - {type: resp, listen: "127.0.0.1:0"}
  - {type: websocket, listen: "127.0.0.1:0"}
  - {type: mqtt, listen: "127.0.0.1:0"}
  - {type: nats, listen: "127.0.0.1:0"}
streams:
  orders:
    subjects: ["orders.>"]
    groups: {billing: {ack_wait: 1s}}
`

// speaker is a producer and a worker on one protocol. Each works on a socket that is
// open, until that fails.
type speaker struct {
	adapter string
	// produce publishes what next gives, and calls it again once that is acknowledged.
	produce func(ctx context.Context, socket net.Conn, next func() string) error
	// work acknowledges each entry once process has returned true for its payload.
	work func(ctx context.Context, socket net.Conn, process func(string) bool) error
}

var speakers = []speaker{
	{"resp", produceRESP, workRESP}, {"websocket", produceWebSocket, workWebSocket}, {"mqtt", produceMQTT, workMQTT}, {"nats", produceNATS, workNATS},
}

// tally is what one protocol's clients have done.
type tally struct{ acknowledged, processed, killed atomic.Int64 }

// TestFourProtocolsShareAGroup is the README's example under fire. Every worker dies again
// and again with an entry in hand, and Weir is killed three times.
func TestFourProtocolsShareAGroup(t *testing.T) {
	const killEvery = 40
	w := startWeir(t, fourProtocols)
	var addrs, acknowledged, processed sync.Map
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	producing, stopProducing := context.WithCancel(t.Context())
	defer stopProducing()
	keep := func(ctx context.Context, adapter string, run func(net.Conn) error) {
		clients.Go(func() {
			for retry := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-retry {
				addr, _ := addrs.Load(adapter)
				if socket, err := net.Dial("tcp", addr.(string)); err == nil {
					stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
					_ = run(socket) // it ends with its worker or with Weir
					stop()
					_ = socket.Close()
				}
			}
		})
	}
	announce := func() {
		for _, s := range speakers {
			addrs.Store(s.adapter, w.addr(s.adapter))
		}
	}
	announce()
	tallies := make([]tally, len(speakers))
	for i, s := range speakers {
		tally, serial, pace := &tallies[i], 0, time.Tick(2*time.Millisecond)
		keep(producing, s.adapter, func(socket net.Conn) error {
			sent := ""
			return s.produce(producing, socket, func() string {
				if <-pace; sent != "" {
					acknowledged.Store(sent, true)
					tally.acknowledged.Add(1)
				}
				serial++
				sent = fmt.Sprint(s.adapter, "-", serial)
				return sent
			})
		})
		keep(t.Context(), s.adapter, func(socket net.Conn) error {
			var taken atomic.Int64
			return s.work(t.Context(), socket, func(payload string) bool {
				if n := taken.Add(1); n >= killEvery && producing.Err() == nil {
					if n == killEvery {
						tally.killed.Add(1)
					}
					_ = socket.Close()
					return false
				}
				processed.Store(payload, true)
				tally.processed.Add(1)
				return true
			})
		})
	}

	for round := range 4 {
		if round > 0 {
			w.Kill()
			w.start()
			announce()
		}
		for i, s := range speakers {
			tally := &tallies[i]
			published, done, killed := tally.acknowledged.Load(), tally.processed.Load(), tally.killed.Load()
			testserver.Eventually(t, "the "+s.adapter+" clients to do their share", func() bool {
				return tally.acknowledged.Load() >= published+50 && tally.processed.Load() >= done+50 && tally.killed.Load() > killed
			})
		}
	}
	stopProducing()
	conn := w.dial()
	testserver.Eventually(t, "every acknowledged entry to be processed, and none to be pending", func() bool {
		for payload := range acknowledged.Range {
			if _, ok := processed.Load(payload); !ok {
				return false
			}
		}
		group := conn.Do("XINFO", "GROUPS", "orders").Items[0]
		return group.Get("lag").Text == "0" && group.Get("pending").Text == "0"
	})
	for i, s := range speakers {
		t.Logf("%s: %d acknowledged, %d processed, %d workers killed", s.adapter, tallies[i].acknowledged.Load(), tallies[i].processed.Load(), tallies[i].killed.Load())
	}
}
