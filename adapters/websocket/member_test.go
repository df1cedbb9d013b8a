package websocket

import (
	"fmt"
	"testing"
	"time"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

func TestWindow(t *testing.T) {
	s := start(t)
	s.add(1, 2, 3, 4, 5, 6)
	c := s.dial().join("web-1", 2)
	c.expect(entries(1, 1, 1, 2))
	c.expectNothing()

	c.call(`{"op":"ack","ref":2,"stream":"orders","group":"billing","ids":["2-0","2-0","9-0"]}`, `{"op":"ok","ref":2,"count":1}`)
	c.expect(entries(1, 1, 3))

	s.Must(func(tx *broker.Tx) error {
		_, err := tx.Ack("orders", "billing", []core.ID{{Ms: 1}, {Ms: 3}})
		return err
	})
	c.expect(entries(1, 1, 4, 5))
	if info := s.billing(); info.Pending != 2 || info.Lag != 1 {
		t.Fatalf("the group is %+v", info)
	}
}

func TestDefaultWindowAndMadeUpConsumer(t *testing.T) {
	s := start(t)
	c := s.dial()
	c.ask(`{"op":"publish","ref":1,"stream":"orders","entries":[` + repeated(`{"fields":{"a":"b"}}`, defaultWindow+1) + `]}`)
	name := c.ask(`{"op":"subscribe","ref":2,"stream":"orders","group":"billing"}`).Consumer
	if got := len(c.reply().Entries); got != defaultWindow {
		t.Fatalf("got %d entries", got)
	}
	s.Must(func(tx *broker.Tx) error {
		_, err := tx.Outstanding("orders", "billing", name)
		return err
	})
}

func TestMissingGroup(t *testing.T) {
	c := start(t).dial()
	const noGroup = `{"op":"error","ref":4,"code":"no_group","message":"stream \"orders\" has no group \"biling\""}`
	const noStream = `{"op":"error","ref":4,"code":"no_stream","message":"there is no stream \"order\""}`
	c.call(`{"op":"subscribe","ref":4,"stream":"orders","group":"biling"}`, noGroup)
	c.call(`{"op":"ack","ref":4,"stream":"orders","group":"biling","ids":[]}`, noGroup)
	c.call(`{"op":"subscribe","ref":4,"stream":"order","group":"billing"}`, noStream)
	c.call(`{"op":"ack","ref":4,"stream":"order","group":"billing","ids":["1-0"]}`, noStream)
}

func TestCreate(t *testing.T) {
	s := start(t)
	s.add(1)
	subscribe := func(stream, group, create string) caller {
		c := s.dial()
		c.call(fmt.Sprintf(`{"op":"subscribe","ref":1,"stream":%q,"group":%q,"consumer":"c","create":%q}`, stream, group, create), `{"op":"ok","ref":1}`)
		return c
	}
	subscribe("orders", "all", "beginning").expect(entries(1, 1, 1))
	subscribe("orders", "billing", "end").expect(entries(1, 1, 1)) // it exists, and keeps its cursor
	late := subscribe("orders", "late", "end")
	s.add(2)
	late.expect(entries(1, 1, 2))
	subscribe("new", "g", "end")
	s.Must(func(tx *broker.Tx) error { return tx.CheckGroup("new", "g") })
}

func TestEntriesGoToTheNextReader(t *testing.T) {
	for name, leave := range map[string]func(caller){
		"unsubscribe": func(c caller) {
			c.call(`{"op":"unsubscribe","ref":2,"sub":1}`, `{"op":"ok","ref":2}`)
			c.expectNothing()
		},
		"close frame":   func(c caller) { must(c.t, c.WriteMessage(gorilla.CloseMessage, nil)) },
		"closed socket": func(c caller) { must(c.t, c.Close()) },
		"bad frame":     func(c caller) { c.send("\xff") },
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.add(1, 2)
			first := s.dial().join("first", 10)
			first.expect(entries(1, 1, 1, 2))
			second := s.dial().join("second", 10)
			leave(first)
			second.expect(entries(1, 2, 1, 2))
		})
	}
}

func TestSilentMemberIsDropped(t *testing.T) {
	s := startWith(t, timeouts{handshake: patience, quiet: 10 * time.Millisecond, answer: 300 * time.Millisecond})
	s.add(1)
	s.dial().join("silent", 1).expect(entries(1, 1, 1)) // it reads no more, so answers no ping
	s.dial().join("alive", 1).expect(entries(1, 2, 1))  // it has by then answered many
}

func TestBrokerEndsSubscription(t *testing.T) {
	for code, end := range map[string]func(server){
		"no_stream": func(s server) { s.Must(func(tx *broker.Tx) error { tx.DeleteStream("s"); return nil }) },
		"no_group":  func(s server) { s.Must(func(tx *broker.Tx) error { return tx.DestroyGroup("s", "g") }) },
		"no_consumer": func(s server) {
			s.Must(func(tx *broker.Tx) error { _, err := tx.DeleteConsumer("s", "g", "c"); return err })
		},
		"taken_over": func(s server) {
			s.dial().call(`{"op":"subscribe","ref":1,"stream":"s","group":"g","consumer":"c"}`, `{"op":"ok","ref":1}`)
		},
	} {
		t.Run(code, func(t *testing.T) {
			s := start(t)
			c := s.dial()
			const subscribe = `{"op":"subscribe","ref":"a","stream":"s","group":"g","consumer":"c","create":"end"}`
			c.call(subscribe, `{"op":"ok","ref":"a"}`)
			end(s)
			c.expect(`{"op":"error","sub":"a","code":"` + code + `","message":"` + map[string]string{
				"no_stream":   `there is no stream \"s\"`,
				"no_group":    `stream \"s\" has no group \"g\"`,
				"no_consumer": `group \"g\" has no consumer \"c\"`,
				"taken_over":  `another subscription has joined group \"g\" as consumer \"c\"`,
			}[code] + `"}`)
			c.call(subscribe, `{"op":"ok","ref":"a"}`)
		})
	}
}

func TestTakeoverMovesPendingEntries(t *testing.T) {
	s := start(t)
	s.add(1)
	old := s.dial().join("web-1", 1)
	old.expect(entries(1, 1, 1))
	successor := s.dial().join("web-1", 2)
	successor.expect(entries(1, 2, 1))
	if r := old.reply(); r.Code != "taken_over" {
		t.Fatalf("got %+v", r)
	}
	s.add(2)
	successor.expect(entries(1, 1, 2))
}

func TestSubscriptionRefs(t *testing.T) {
	c := start(t).dial()
	subscribe := func(ref any) string { return fmt.Sprintf(`{"op":"subscribe","ref":%v,"stream":"orders"}`, ref) }
	c.call(subscribe(`"1"`), `{"op":"ok","ref":"1","after":"0-0"}`)
	c.call(subscribe(`"\u0031"`), `{"op":"error","ref":"\u0031","code":"ref_in_use","message":"ref \"1\" names a subscription that is still live"}`)
	c.call(`{"op":"unsubscribe","ref":0,"sub":1}`, `{"op":"error","ref":0,"code":"no_subscription","message":"this connection has no subscription 1"}`)
	for n := 1; n < maxSubscriptions; n++ {
		c.call(subscribe(n), fmt.Sprintf(`{"op":"ok","ref":%d,"after":"0-0"}`, n))
	}
	c.call(subscribe(0), `{"op":"error","ref":0,"code":"full","message":"one connection may have 256 subscriptions"}`)
	c.call(`{"op":"unsubscribe","ref":0,"sub":1}`, `{"op":"ok","ref":0}`)
	c.call(subscribe(1), `{"op":"ok","ref":1,"after":"0-0"}`)
}
