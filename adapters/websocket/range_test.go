package websocket

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestRangeBounds(t *testing.T) {
	s := start(t)
	s.add(1, 2, 3)
	c := s.dial()
	c.call(`{"op":"publish","ref":1,"stream":"orders","id":"3-5","fields":{"a":"b"}}`, `{"op":"ok","ref":1,"id":"3-5"}`)
	for _, test := range []struct{ keys, ids, next string }{
		{`"start":"-","end":"+"`, "1-0 2-0 3-0 3-5", ""},
		{`"start":"2","end":"3"`, "2-0 3-0 3-5", ""},
		{`"start":"1-1","end":"3-0"`, "2-0 3-0", ""},
		{`"start":"3","end":"2"`, "", ""},
		{`"count":2`, "1-0 2-0", "2-1"},
		{`"count":4`, "1-0 2-0 3-0 3-5", ""},
		{`"count":1,"reverse":true`, "3-5", "3-4"},
		{`"start":"2","end":"3-4","reverse":true`, "3-0 2-0", ""},
		{`"count":1e0,"reverse":false,"start":null`, "1-0", "1-1"},
	} {
		r := c.ask(`{"op":"range","ref":2,"stream":"orders",` + test.keys + `}`)
		if r.Op != "ok" || strings.Join(r.entryIDs(), " ") != test.ids || r.Next != test.next {
			t.Errorf("%s: got %+v, want %q and next %q", test.keys, r, test.ids, test.next)
		}
	}
}

func TestRangeHasADefaultCount(t *testing.T) {
	c := start(t).dial()
	c.ask(`{"op":"publish","ref":1,"stream":"s","entries":[` + repeated(`{"fields":{"a":"b"}}`, defaultRangeCount+1) + `]}`)
	if r := c.ask(`{"op":"range","ref":2,"stream":"s"}`); len(r.Entries) != defaultRangeCount || r.Next == "" {
		t.Fatalf("got %d entries and next %q", len(r.Entries), r.Next)
	}
}

func TestRangePagesByBytes(t *testing.T) {
	s := start(t)
	const count = 20
	s.fill(count)
	c := s.dial()
	var want []string
	for n := range count {
		want = append(want, fmt.Sprintf("%d-0", n+1))
	}
	for _, way := range []struct{ keys, from string }{{`"start"`, "-"}, {`"reverse":true,"end"`, "+"}} {
		var got []string
		for next := way.from; next != ""; {
			r := c.ask(fmt.Sprintf(`{"op":"range","ref":1,"stream":"orders",%s:%q}`, way.keys, next))
			if len(r.Entries) > maxRangeBytes/testEntrySize+1 {
				t.Fatalf("one page has %d large entries", len(r.Entries))
			}
			got, next = append(got, r.entryIDs()...), r.Next
		}
		if !slices.Equal(got, want) {
			t.Errorf("paging by %s gave %v", way.keys, got)
		}
		slices.Reverse(want)
	}
}
