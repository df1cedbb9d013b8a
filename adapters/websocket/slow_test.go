package websocket

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
)

// backlog is a number of large entries that the outbox and both sockets' buffers cannot hold.
const backlog = 200

func (s server) dialSlow() caller {
	s.t.Helper()
	c := s.dial()
	must(s.t, c.NetConn().(*net.TCPConn).SetReadBuffer(128<<10))
	return c
}

func (s server) untilDelivering() {
	s.t.Helper()
	s.Until("orders", func(tx *broker.Tx) bool {
		info, _ := tx.Group("orders", "billing")
		return info.Pending > 0
	})
}

// skim returns the next frame and how many entries it has, without the cost of decoding it.
func (c caller) skim() (text string, count int) {
	c.t.Helper()
	text = c.text()
	return text, strings.Count(text, `{"id":`)
}

func TestSlowMemberIsGivenNoMoreThanItTakes(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.fill(backlog)
	slow := s.dialSlow().join("slow", backlog)
	s.untilDelivering()

	other := s.dial()
	for n := range 2 * backlog * testEntrySize / outboxBytes { // a commit for each frame that it could have been sent, twice over
		other.call(fmt.Sprintf(`{"op":"publish","ref":1,"stream":"s","id":"1-%d","fields":{"a":"b"}}`, n), fmt.Sprintf(`{"op":"ok","ref":1,"id":"1-%d"}`, n))
	}
	if info := s.billing(); info.Lag == 0 {
		t.Fatalf("a client that reads nothing took all %d entries", info.Pending)
	}
	for got := 0; got < backlog; {
		text, count := slow.skim()
		if first := fmt.Sprintf(`"entries":[{"id":"%d-0"`, got+1); !strings.Contains(text, first) {
			t.Fatalf("got %.100s, want %s", text, first)
		}
		got += count
	}
}

func TestSlowMemberThatDisconnectsLeavesItsGroup(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.fill(backlog)
	slow := s.dialSlow().join("slow", backlog)
	slow.send(`{"op":"range","ref":2,"stream":"orders"}`)
	s.untilDelivering()
	must(t, slow.Close())
	s.Until("orders", func(tx *broker.Tx) bool {
		_, err := tx.Outstanding("orders", "billing", "slow")
		return err != nil
	})
}

func TestSlowTailIsToldWhenOvertaken(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.fill(backlog)
	c := s.dialSlow().tail(`,"after":"0"`)
	_, got := c.skim()
	s.trimBelow(backlog)
	text, count := c.skim()
	for ; count > 0; text, count = c.skim() {
		got += count
	}
	if want := fmt.Sprintf(`{"op":"gap","sub":1,"stream":"orders","after":"%d-0","through":"%d-0"}`, got, backlog-1); text != want {
		t.Fatalf("got %s, want %s", text, want)
	}
	if ids := c.reply().entryIDs(); len(ids) != 1 || ids[0] != fmt.Sprintf("%d-0", backlog) {
		t.Fatalf("after the gap came %v", ids)
	}
}

func TestPausedClientIsNotTakenForDead(t *testing.T) {
	s := startWith(t, timeouts{handshake: patience, quiet: 10 * time.Millisecond, answer: 500 * time.Millisecond})
	s.fill(2 * outboxBytes / testEntrySize)
	paused := s.dial()
	hold := s.HoldSync()
	paused.send(`{"op":"publish","ref":1,"stream":"orders","id":"99","fields":{"a":"b"}}`)
	paused.send(`{"op":"range","ref":2,"stream":"orders"}`) // fills the outbox, behind the held sync
	hold.Reached()

	// The clock is a client that connects later, answers no ping, and is dropped.
	silent := s.dial()
	silent.SetPingHandler(func(string) error { return nil })
	silent.expectClose(gorilla.CloseAbnormalClosure, "")

	hold.Release()
	paused.expect(`{"op":"ok","ref":1,"id":"99-0"}`)
	if _, count := paused.skim(); count == 0 {
		t.Fatal("the range has no entries")
	}
	paused.expectNothing()
}
