package websocket

import (
	"testing"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
)

// Each request is followed or accompanied by a change that shows it has run. When
// the sync then fails, the close frame must be the first that any client sees.
func TestNothingRevealsAnUnsyncedWrite(t *testing.T) {
	s := start(t)
	s.add(1)
	acker := s.dial().join("acker", 1)
	acker.expect(entries(1, 1, 1))
	leaver := s.dial()
	leaver.call(`{"op":"subscribe","ref":1,"stream":"s","group":"g","consumer":"c","create":"end"}`, `{"op":"ok","ref":1}`)
	tail, publisher, reader, refused, joiner := s.dial().tailFromEnd(``, 1), s.dial(), s.dial(), s.dial(), s.dial()

	hold := s.HoldSync()
	publisher.send(`{"op":"publish","ref":2,"stream":"orders","id":"2","fields":{"n":"2"}}`)
	s.untilLen(2)
	reader.send(`{"op":"range","ref":2,"stream":"orders"}`)
	reader.send(`{"op":"publish","ref":3,"stream":"orders","id":"3","fields":{"n":"3"}}`)
	s.untilLen(3)
	refused.send(`{"op":"publish","ref":2,"stream":"orders","id":"2","fields":{"n":"2"}}`)
	refused.send(`{"op":"publish","ref":3,"stream":"orders","id":"4","fields":{"n":"4"}}`)
	s.untilLen(4)
	acker.send(`{"op":"ack","ref":2,"stream":"orders","group":"billing","ids":["1-0"]}`)
	s.Until("orders", func(tx *broker.Tx) bool {
		info, _ := tx.Group("orders", "billing")
		return info.FirstPending.Ms == 2
	})
	leaver.send(`{"op":"unsubscribe","ref":2,"sub":1}`)
	leaver.send(`{"op":"publish","ref":3,"stream":"orders","id":"5","fields":{"n":"5"}}`)
	s.untilLen(5)
	joiner.send(`{"op":"subscribe","ref":1,"stream":"orders","group":"new","consumer":"c","create":"end"}`)
	s.Until("orders", func(tx *broker.Tx) bool {
		_, err := tx.Outstanding("orders", "new", "c")
		return err == nil
	})
	hold.Fail()

	for _, c := range []caller{publisher, reader, refused, acker, tail, leaver, joiner} {
		c.expectClose(gorilla.CloseInternalServerErr, "the broker has failed")
		must(t, c.Close())
	}
}
