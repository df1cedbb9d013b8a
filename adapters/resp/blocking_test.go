package resp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// block sends a command on a new connection, and waits until it is the nth to block.
func (s server) block(nth int, command string) *resptest.Conn {
	c := s.dial()
	c.Send(strings.Fields(command)...)
	s.awaitInfo(fmt.Sprint("blocked_clients:", nth))
	return c
}

func withGroup(t *testing.T) (server, *resptest.Conn) {
	s := start(t)
	c := s.dial()
	c.Expect("XGROUP CREATE s g 0 MKSTREAM", "+OK")
	return s, c
}

func readAs(consumer string) string { return "XREADGROUP GROUP g " + consumer + " BLOCK 0 STREAMS s >" }
func entry(ms int) string           { return fmt.Sprintf(`[["s" [["%d-0" ["n" "v"]]]]]`, ms) }

func TestBlockedReadersTakeOneEntryEachInOrderOfArrival(t *testing.T) {
	s, c := withGroup(t)
	var readers []*resptest.Conn
	var pipeline string
	for i := 1; i <= 5; i++ {
		readers = append(readers, s.block(i, readAs(fmt.Sprint(i))))
		pipeline += fmt.Sprintf("XADD s %d n v\r\nXREADGROUP GROUP g latecomer STREAMS s >\r\n", i)
	}
	c.SendRaw(pipeline)
	for i, reader := range readers {
		reader.ExpectNext(entry(i + 1))
		c.Receive()
		c.ExpectNext("*-1")
	}
}

func TestEveryPlainReaderSeesAnEntry(t *testing.T) {
	s := start(t)
	readers := []*resptest.Conn{
		s.block(1, "XREAD BLOCK 0 STREAMS s $"), s.block(2, "XREAD BLOCK 0 STREAMS other s 0 +"), s.block(3, "XREAD BLOCK 0 STREAMS s s 0 5"),
	}
	s.dial().Expect("XADD s 1 n v", `"1-0"`)
	for _, reader := range readers {
		reader.ExpectNext(entry(1))
	}
}

func TestReaderIsNotWokenInsideATransaction(t *testing.T) {
	s, c := withGroup(t)
	reader := s.block(1, readAs("a"))
	c.SendRaw("MULTI\r\nXADD s 1 n v\r\nXDEL s 1\r\nXADD s 2 n v\r\nEXEC\r\n")
	reader.ExpectNext(entry(2))
}

// The reader is woken without pause and loses every time, so it would never
// time out if losing started its timeout again.
func TestLostWakeUpDoesNotRestartTheTimeout(t *testing.T) {
	s, c := withGroup(t)
	reader := s.dial()
	reader.Send(strings.Fields("XREADGROUP GROUP g a BLOCK 200 STREAMS s >")...)
	answer := make(chan resptest.Value, 1)
	go func() {
		v, _ := reader.Next()
		answer <- v
	}()
	testserver.Eventually(t, "the timeout", func() bool {
		c.SendRaw("MULTI\r\nXADD s * n v\r\nXREADGROUP GROUP g b STREAMS s >\r\nEXEC\r\n")
		for range 4 {
			c.Receive()
		}
		return len(answer) > 0
	})
	if got := (<-answer).String(); got != "*-1" {
		t.Fatalf("got %s", got)
	}
}

func TestDeletionWakesGroupReadersWithAnError(t *testing.T) {
	for _, command := range []string{"DEL s", "XGROUP DESTROY s g", "FLUSHALL", "RENAME s t", "PEXPIRE s 1"} {
		s, c := withGroup(t)
		reader := s.block(1, readAs("a"))
		c.Do(strings.Fields(command)...)
		reader.ExpectNext("-NOGROUP No such key 's' or consumer group 'g' in XREADGROUP with GROUP option")
		reader.Expect("PING", "+PONG")
	}
}

func TestRewindAndRenameWakeReaders(t *testing.T) {
	s, c := withGroup(t)
	c.Do("XADD", "s", "1", "n", "v")
	c.Expect("XGROUP SETID s g $", "+OK")
	reader := s.block(1, readAs("a"))
	c.Expect("XGROUP SETID s g 0", "+OK")
	reader.ExpectNext(entry(1))

	c.Do("XADD", "t", "2", "n", "v")
	reader = s.block(1, "XREAD BLOCK 0 STREAMS s $")
	c.Expect("RENAME t s", "+OK")
	reader.ExpectNext(entry(2))
}

func TestClientThatHasGoneTakesNothing(t *testing.T) {
	testserver.SkipIfShort(t)
	s, c := withGroup(t)
	for i := 1; i <= 50; i++ {
		reader := s.block(1, readAs("gone"))
		if i%2 == 0 {
			reader.Send("PING") // its reader goroutine now holds a request, and is not reading
		}
		_ = reader.Close()
		c.Do("XADD", "s", fmt.Sprint(i), "n", "v")
		c.Expect("XREADGROUP GROUP g here STREAMS s >", entry(i))
		if i%2 == 0 && i > 2 {
			c.Do("CLIENT", "KILL", "TYPE", "normal") // rather than wait for the periodic check
		}
		s.awaitInfo("blocked_clients:0")
	}
}

func TestCommandsWaitBehindABlockedRead(t *testing.T) {
	s, c := withGroup(t)
	reader := s.dial()
	reader.SendRaw("ECHO before\r\n" + readAs("a") + "\r\nXACK s g 1\r\n")
	reader.ExpectNext(`"before"`)
	reader.Send("ECHO", "after")
	c.Do("XADD", "s", "1", "n", "v")
	reader.ExpectNext(entry(1))
	reader.ExpectNext(":1")
	reader.ExpectNext(`"after"`)
}

func TestBlockedClaimWakesWhenAnEntryIsIdleOrReleased(t *testing.T) {
	s, c := withGroup(t)
	reader := s.block(1, "XREADGROUP GROUP g patient CLAIM 30 BLOCK 0 STREAMS s >")
	c.SendRaw("MULTI\r\nXADD s 1 n v\r\nXREADGROUP GROUP g slow STREAMS s >\r\nEXEC\r\n")
	claimed := reader.Receive().Items[0].Items[1].Items[0]
	if claimed.Items[0].Text != "1-0" || claimed.Items[3].Text != "1" {
		t.Fatalf("got %s", claimed)
	}
	reader = s.block(1, "XREADGROUP GROUP g next CLAIM 3600000 BLOCK 0 STREAMS s >")
	s.dial().Expect("XNACK s g FAIL IDS 1 1", ":1")
	if got := reader.Receive().Items[0].Items[1].Items[0]; got.Items[3].Text != "2" {
		t.Fatalf("got %s", got)
	}
}

func TestUnblockAndKill(t *testing.T) {
	s, c := withGroup(t)
	reader := s.dial()
	id := reader.Do("CLIENT", "ID").Text
	for command, want := range map[string]string{"": "*-1", "ERROR": "-UNBLOCKED client unblocked via CLIENT UNBLOCK"} {
		reader.Send(strings.Fields(readAs("a"))...)
		s.awaitInfo("blocked_clients:1")
		if list := c.Do("CLIENT", "LIST", "ID", id).Text; !strings.Contains(list, " flags=b ") || !strings.Contains(list, " cmd=xreadgroup ") {
			t.Errorf("CLIENT LIST says %s", list)
		}
		c.Expect("CLIENT UNBLOCK "+id+" "+command, ":1")
		reader.ExpectNext(want)
	}
	reader.SendRaw(readAs("a") + "\r\nXADD s 1 n v\r\n")
	s.awaitInfo("blocked_clients:1")
	c.Expect("CLIENT KILL ID "+id, ":1")
	expectClosed(t, reader)
	c.Expect("XLEN s", ":0")
}

func TestCommandsOfAClientThatHasGoneAreNotResumed(t *testing.T) {
	s, c := withGroup(t)
	reader := s.dial()
	reader.SendRaw("XREAD BLOCK 0 STREAMS s $\r\nXREADGROUP GROUP g gone STREAMS s >\r\n")
	s.awaitInfo("blocked_clients:1")
	_ = reader.Close()
	c.Do("XADD", "s", "1", "n", "v")
	s.awaitInfo("connected_clients:2")
	c.Expect("XREADGROUP GROUP g here STREAMS s >", entry(1))
}
