package resp_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/slowdisk"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// coldServer has the entries 1-0 to 3-0 of s in a block file that cannot be read
// until its gate opens, and the group g at their start.
type coldServer struct {
	t    *testing.T
	addr string
	disk slowdisk.Disk
}

func startCold(t *testing.T) *coldServer {
	s := &coldServer{t: t}
	cfg, err := config.Parse([]byte("memory: 64KiB\nadapters: ["+item+"]"), filepath.Join(t.TempDir(), "broker.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	open := func() *broker.Broker {
		b, err := broker.Open(t.Context(), cfg, broker.Options{Disk: disk.Setup{FS: &s.disk}, Adapters: []broker.AdapterType{resp.Type}})
		if err != nil {
			t.Fatal(err)
		}
		s.addr = b.Addresses()[0].Addr.String()
		t.Cleanup(func() {
			if s.disk.Reads.Open(); b.Close() != nil {
				t.Error(b.Close())
			}
		})
		return b
	}
	first, c := open(), s.dial()
	for i := range 3 {
		c.Do("XADD", "s", fmt.Sprint(i+1), "n", "v")
	}
	c.Expect("XGROUP CREATE s g 0", "+OK")
	c.Do("XADD", "filler", "*", "n", strings.Repeat("v", 20<<10))
	testserver.Eventually(t, "a checkpoint", func() bool { return strings.Contains(c.Do("INFO").Text, "checkpoints:1") })
	_ = first.Close()
	open()
	s.disk.Reads.Shut()
	return s
}

func (s *coldServer) dial() *resptest.Conn { return resptest.Dial(s.t, s.addr) }

// stall sends commands, and returns once one of them is waiting for the disk.
func (s *coldServer) stall(c *resptest.Conn, commands ...string) {
	before := s.disk.Reads.Waiting()
	for _, command := range commands {
		c.Send(strings.Fields(command)...)
	}
	testserver.Eventually(s.t, "a read of the disk", func() bool { return s.disk.Reads.Waiting() > before })
}

func TestOthersAreServedWhileBlocksLoad(t *testing.T) {
	s := startCold(t)
	ranger, deleter, other := s.dial(), s.dial(), s.dial()
	s.stall(ranger, "XRANGE s 1 1")
	s.stall(deleter, "MULTI", "XLEN s", "XDEL s 2", "XLEN s", "EXEC")
	other.Expect("XADD s 4 n v", `"4-0"`)
	s.disk.Reads.Open()
	ranger.ExpectNext(`[["1-0" ["n" "v"]]]`)
	for _, want := range []string{"+OK", "+QUEUED", "+QUEUED", "+QUEUED", "[:4 :1 :3]"} {
		deleter.ExpectNext(want)
	}
}

func TestWatchSeesAChangeMadeWhileBlocksLoad(t *testing.T) {
	s := startCold(t)
	c := s.dial()
	c.Expect("WATCH s", "+OK")
	s.stall(c, "MULTI", "XDEL s 2", "EXEC")
	s.dial().Expect("XADD s 4 n v", `"4-0"`)
	s.disk.Reads.Open()
	for _, want := range []string{"+OK", "+QUEUED", "*-1"} {
		c.ExpectNext(want)
	}
	c.Expect("XLEN s", ":4")
}

func TestMessageDuringALoadLeavesTheReplyWhole(t *testing.T) {
	s := startCold(t)
	c := s.dial()
	c.Do("HELLO", "3")
	c.Do("SUBSCRIBE", "news")
	s.stall(c, "XDEL s 2")
	s.dial().Expect("PUBLISH news hello", ":1")
	s.disk.Reads.Open()
	got := c.Receive().String() + " " + c.Receive().String()
	if message := `>["message" "news" "hello"]`; got != message+" :1" && got != ":1 "+message {
		t.Fatal(got)
	}
}

func TestBlockedReaderThatGoesDuringALoadTakesNothing(t *testing.T) {
	s := startCold(t)
	gone, c := s.dial(), s.dial()
	id := gone.Do("CLIENT", "ID").Text
	c.Expect("XGROUP SETID s g $", "+OK")
	gone.Send(strings.Fields(readAs("gone"))...)
	testserver.Eventually(t, "the reader to block", func() bool { return strings.Contains(c.Do("INFO").Text, "blocked_clients:1") })
	s.stall(c, "XGROUP SETID s g 0")
	c.ExpectNext("+OK")
	c.Expect("CLIENT KILL ID "+id, ":1")
	s.disk.Reads.Open()
	expectClosed(t, gone)
	c.Expect("XREADGROUP GROUP g here COUNT 1 STREAMS s >", entry(1))
	c.Expect("XPENDING s g", `[:1 "1-0" "1-0" [["here" "1"]]]`)
}

func TestRetentionRefusesAnAppend(t *testing.T) {
	c := start(t, "streams: {s: {retention: {max_entries: 1, keep_unacked: true}, groups: {g: {}}}}").dial()
	c.Expect("XADD s 1 n v", `"1-0"`)
	c.Expect("XADD s 2 n v", `-ERR stream "s" is at its max_entries of 1, and group "g" has not acknowledged its oldest entries`)
	c.Expect("XREADGROUP GROUP g c STREAMS s >", entry(1))
	c.Expect("XACK s g 1", ":1")
	c.Expect("XADD s 2 n v", `"2-0"`)
	c.Expect("XLEN s", ":1")
}
