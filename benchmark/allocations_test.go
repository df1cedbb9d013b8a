//go:build linux

package benchmark

import (
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/weirmq/weir/adapters/mqtt"
	"github.com/weirmq/weir/adapters/nats"
	"github.com/weirmq/weir/adapters/resp"
	weirsocket "github.com/weirmq/weir/adapters/websocket"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// A read, a request or a block takes a few allocations, which its entries share. One
// that each entry made for itself would bring the figure above 1.
const mostAllocations = 0.7

// TestEntriesAllocateNothing counts in this process, so it must not run beside another test.
func TestEntriesAllocateNothing(t *testing.T) {
	testserver.SkipIfShort(t)
	for _, s := range []side{
		{"RESP append", embedded(""), xadd{clients: 4, pipeline: 100, size: usualSize}.run},
		{"RESP deliver and ack", embedded(""), consume{}.overRESP},
		{"WebSocket append", embedded(""), publishOverWebSocket},
		{"WebSocket deliver and ack", embedded(""), consume{}.overWebSocket},
		{"NATS append", embedded(""), natsPublish},
		{"NATS deliver and ack", embedded(""), natsConsume},
		{"MQTT append, deliver and ack", embedded(mqttStream), func(t testing.TB, s *server, entries int) result {
			return mqttShared(t, s, 3*entries) // so that setting up its 54 connections counts for little
		}},
	} {
		t.Run(s.name, func(t *testing.T) {
			got := s.measure(t, 20_000).allocations
			if t.Logf("%.2f allocations for each entry", got); got > mostAllocations {
				t.Fail()
			}
		})
	}
}

// embedded is weir in this process.
func embedded(line string) func(testing.TB) *server {
	return func(t testing.TB) *server {
		s := &server{addrs: map[string]string{}}
		for _, a := range adaptertest.Start(t, weirConfig(line), resp.Type, weirsocket.Type, mqtt.Type, nats.Type).Addresses() {
			s.addrs[a.Type] = a.Addr.String()
		}
		return s
	}
}

// publishOverWebSocket sends a lot in each request.
func publishOverWebSocket(t testing.TB, s *server, entries int) result {
	conn, entry := dialWebSocket(t, s), `{"fields":{"data":"`+strings.Repeat("x", usualSize)+`"}}`
	request := []byte(`{"op":"publish","ref":1,"stream":"s","entries":[` + strings.Repeat(entry+",", lot-1) + entry + "]}")
	return s.timed(t, entries, func() result {
		for range entries / lot {
			var reply struct{ IDs [lot]idText }
			must(t, conn.WriteMessage(websocket.TextMessage, request))
			if must(t, conn.ReadJSON(&reply)); !reply.IDs[lot-1] {
				t.Fatal("a reply lacks an ID")
			}
		}
		return result{}
	})
}

// idText notes that there was an ID, without making a string of it.
type idText bool

func (id *idText) UnmarshalText([]byte) error {
	*id = true
	return nil
}
