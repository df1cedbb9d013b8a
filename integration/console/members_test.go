package console

import (
	"github.com/gorilla/websocket"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

// These members take a few entries, and never acknowledge them.

func (w *weir) joinOverWebSocket(stream, group, member string) {
	w.t.Helper()
	conn, _, err := websocket.DefaultDialer.Dial("ws://"+w.addr("websocket")+"/ws", nil)
	must(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	must(w.t, conn.WriteJSON(map[string]any{"op": "subscribe", "ref": 1, "stream": stream, "group": group, "consumer": member, "window": 8}))
	go func() { // reading answers pings
		for {
			if _, _, err := conn.ReadMessage(); err != nil {
				return
			}
		}
	}()
}

func (w *weir) joinOverMQTT(stream, group, member string) {
	w.t.Helper()
	options := mqtttest.Options{ClientID: member}
	options.Properties.ReceiveMaximum = new(uint16(5))
	mqtttest.Connect(w.t, w.addr("mqtt"), options).Subscribe("$share/"+group+"/"+stream+"/#", 1)
}

func (w *weir) joinOverNATS(stream, group string) {
	w.t.Helper()
	conn, err := nats.Connect(w.addr("nats"), nats.NoReconnect())
	must(w.t, err)
	w.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	must(w.t, err)
	consumer, err := js.Consumer(w.t.Context(), stream, group)
	must(w.t, err)
	_, err = consumer.Next()
	must(w.t, err)
}
