package resp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

func addNumbered(c *resptest.Conn, entries int) {
	var adds []byte
	for i := range entries {
		adds = resptest.Encode(adds, "XADD", "s", fmt.Sprint(i+1), "n", "v")
	}
	c.SendRaw(string(adds))
	for range entries {
		c.Receive()
	}
}

// Outside MULTI these commands work in parts, and inside it they do not. Each runs on its own copy of one group.
func TestLongCommandsAnswerAsInATransaction(t *testing.T) {
	const entries = 4300
	c := start(t).dial()
	addNumbered(c, entries)
	for _, group := range []string{"parts", "whole"} {
		c.Expect("XGROUP CREATE s "+group+" 0", "+OK")
		c.Do("XREADGROUP", "GROUP", group, "a", "STREAMS", "s", ">")
	}
	c.Expect("XDEL s 7 4200", ":2")
	for _, command := range []string{
		"XREADGROUP GROUP %s a COUNT 4250 STREAMS s 3",
		"XAUTOCLAIM s %s b 3600000 0 COUNT 425",
		"XAUTOCLAIM s %s b 0 0 COUNT 4096 JUSTID",
		"XAUTOCLAIM s %s c 0 20 COUNT 4250",
		"XPENDING s %s",
	} {
		got := c.Do(strings.Fields(fmt.Sprintf(command, "parts"))...).String()
		c.Expect("MULTI", "+OK")
		c.Expect(fmt.Sprintf(command, "whole"), "+QUEUED")
		if want := c.Do("EXEC").String(); "["+got+"]" != want || got[0] != '[' {
			t.Fatalf("%s: got %d bytes, %.100s; want %d, %.100s", command, len(got), got, len(want)-2, want)
		}
	}
	if got := strings.Count(c.Do("XPENDING", "s", "parts", "-", "+", "10000").String(), "-0"); got != entries-2 {
		t.Fatalf("XPENDING listed %d entries", got)
	}
}

// An acknowledgement races with each listing. If the listing has the entry, an invalidation must follow it.
func TestALongListingIsInvalidatedByAnyLaterChange(t *testing.T) {
	server := start(t)
	c, other := server.dial(), server.dial()
	addNumbered(c, 2200)
	c.Expect("XGROUP CREATE s g 0", "+OK")
	c.Do("XREADGROUP", "GROUP", "g", "a", "STREAMS", "s", ">")
	c.Do("HELLO", "3")
	for i := 1; i <= 20; i++ {
		id := fmt.Sprint(i, "-0")
		c.Expect("CLIENT TRACKING ON", "+OK")
		c.Send("XPENDING", "s", "g", "-", "+", "10000")
		other.Expect("XACK s g "+id, ":1")
		listed := strings.Contains(c.Receive().String()[:12], id)
		if next := c.Do("CLIENT", "TRACKING", "OFF").String(); strings.Contains(next, "invalidate") {
			c.ExpectNext("+OK")
		} else if listed {
			t.Fatalf("%s was listed, and its acknowledgement caused no invalidation", id)
		}
	}
}
