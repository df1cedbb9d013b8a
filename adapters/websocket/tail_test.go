package websocket

import (
	"errors"
	"fmt"
	"testing"

	"github.com/weirmq/weir/broker"
)

// tail subscribes to "orders" with the ref 1.
func (c caller) tail(keys string) caller {
	c.t.Helper()
	c.call(`{"op":"subscribe","ref":1,"stream":"orders"`+keys+`}`, `{"op":"ok","ref":1}`)
	return c
}

// tailFromEnd is tail where the reply says which ID that is.
func (c caller) tailFromEnd(keys string, last int) caller {
	c.t.Helper()
	c.call(`{"op":"subscribe","ref":1,"stream":"orders"`+keys+`}`, fmt.Sprintf(`{"op":"ok","ref":1,"after":"%d-0"}`, last))
	return c
}

func TestTailStarts(t *testing.T) {
	s := start(t)
	s.add(1, 2)
	all, after := s.dial().tail(`,"after":"0"`), s.dial().tail(`,"after":"1-0"`)
	all.expect(entries(1, 0, 1, 2))
	after.expect(entries(1, 0, 2))
	tails := []caller{all, after, s.dial().tailFromEnd(``, 2), s.dial().tailFromEnd(`,"after":"$"`, 2)}
	s.add(3)
	for _, c := range tails {
		c.expect(entries(1, 0, 3))
	}
}

func TestTailSeesWhatIsPipelinedAfterIt(t *testing.T) {
	c := start(t).dial()
	c.send(`{"op":"publish","ref":0,"stream":"orders","id":"1","fields":{"n":"1"}}`)
	c.send(`{"op":"subscribe","ref":1,"stream":"orders"}`)
	c.send(`{"op":"publish","ref":2,"stream":"orders","id":"2","fields":{"n":"2"}}`)
	c.expect(`{"op":"ok","ref":0,"id":"1-0"}`)
	c.expect(`{"op":"ok","ref":1,"after":"1-0"}`)
	c.expect(`{"op":"ok","ref":2,"id":"2-0"}`)
	c.expect(entries(1, 0, 2))
}

func TestTailReportsAGapFirst(t *testing.T) {
	s := start(t)
	s.add(1, 2, 3, 4)
	s.trimBelow(4)
	c := s.dial().tail(`,"after":"1-0"`)
	c.expect(`{"op":"gap","sub":1,"stream":"orders","after":"1-0","through":"3-0"}`)
	c.expect(entries(1, 0, 4))
	s.dial().tail(`,"after":"3-0"`).expect(entries(1, 0, 4))
}

func TestTailFilter(t *testing.T) {
	s := start(t)
	c := s.dial().tailFromEnd(`,"subject":"orders.*.paid"`, 0)
	s.Must(func(tx *broker.Tx) error {
		return errors.Join(appendAt(tx, 1, "_subject", "orders.eu.new"), appendAt(tx, 2, "_subject", "orders.eu.paid"), appendAt(tx, 3, "a", "b"))
	})
	c.expect(`{"op":"entries","sub":1,"stream":"orders","entries":[{"id":"2-0","fields":{"_subject":"orders.eu.paid"}}]}`)
}

func TestTailAwaitsItsStreamAndEndsWithIt(t *testing.T) {
	s := start(t)
	c := s.dial()
	c.call(`{"op":"subscribe","ref":1,"stream":"later"}`, `{"op":"ok","ref":1,"after":"0-0"}`)
	c.call(`{"op":"publish","ref":2,"stream":"later","id":"1","fields":{"a":"b"}}`, `{"op":"ok","ref":2,"id":"1-0"}`)
	c.expect(`{"op":"entries","sub":1,"stream":"later","entries":[{"id":"1-0","fields":{"a":"b"}}]}`)
	s.Must(func(tx *broker.Tx) error { tx.DeleteStream("later"); return nil })
	c.expect(`{"op":"error","sub":1,"code":"no_stream","message":"there is no stream \"later\""}`)
}

func TestNothingFollowsUnsubscribe(t *testing.T) {
	s := start(t)
	c := s.dial()
	for n := 1; n <= 30; n++ {
		c.tailFromEnd(``, n-1)
		c.send(fmt.Sprintf(`{"op":"publish","ref":2,"stream":"orders","id":"%d","fields":{"a":"b"}}`, n))
		c.send(`{"op":"unsubscribe","ref":3,"sub":1}`)
		for r := c.reply(); string(r.Ref) != "3"; r = c.reply() {
			if r.Op == "error" {
				t.Fatalf("got %+v", r)
			}
		}
		c.expectNothing()
	}
}
