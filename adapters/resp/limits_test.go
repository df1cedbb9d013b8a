package resp_test

import (
	"io"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestMalformedInputEndsOnlyItsConnection(t *testing.T) {
	s := start(t)
	bystander := s.dial()
	for input, want := range map[string]string{
		"*x\r\n":                      "invalid multibulk length",
		"*99999999\r\n":               "invalid multibulk length: a command may have 2097152 arguments",
		"*1\r\n$-5\r\n":               "invalid bulk length",
		"*1\r\n$99999999999\r\n":      "invalid bulk length",
		"*1\r\n*1\r\n":                "expected '$', got '*'",
		"*1\r\n$2\r\nPING\r\n":        "an argument is longer than its stated length",
		"ECHO \"open\r\n":             "unbalanced quotes in request",
		strings.Repeat("a", 500_000):  "too big inline request",
		"*" + strings.Repeat("1", 99): "invalid multibulk length",
	} {
		c := s.dial()
		c.SendRaw("PING\r\n" + input)
		c.ExpectNext("+PONG")
		c.ExpectNext("-ERR Protocol error: " + want)
		expectClosed(t, c)
		bystander.Expect("PING", "+PONG")
	}
}

func TestOversizedArgumentIsRefusedAtItsHeader(t *testing.T) {
	c := start(t, "limits: {max_entry_size: 100KB}").dial()
	c.Expect("MULTI", "+OK")
	c.SendRaw("*7\r\n$4\r\nXADD\r\n$1\r\ns\r\n$1\r\n*\r\n$1\r\nn\r\n$3000000\r\n")
	c.ExpectNext("-ERR an argument of 3000000 bytes is too large: the limit is 100000, set by max_entry_size")
	c.SendRaw(strings.Repeat("FLUSHALL\r\n", 300_000) + "\r\n$1\r\nm\r\n$1\r\nv\r\n")
	c.Expect("EXEC", "-EXECABORT Transaction discarded because of previous errors.")
	half := strings.Repeat("v", 50_000)
	c.Expect("XADD s * n "+half+" m "+half, "-ERR the entry has 100002 bytes, and max_entry_size is 100000")
	c.Expect("EXISTS s", ":0")
}

func TestTransactionHasALimit(t *testing.T) {
	testserver.SkipIfShort(t)
	c := start(t).dial()
	c.SendRaw("MULTI\r\n" + strings.Repeat("*1\r\n$4\r\nPING\r\n", 1_000_001) + "EXEC\r\n")
	for range 1_000_001 {
		c.Receive()
	}
	c.ExpectNext("-ERR the transaction is too large: the limits are 1000000 commands and 512 MiB")
	c.ExpectNext("-EXECABORT Transaction discarded because of previous errors.")
}

func TestClientsTextStaysOnItsLine(t *testing.T) {
	c := start(t).dial()
	c.Send("NO\r\n+OK", "\x1b[2J")
	c.ExpectNext("-ERR unknown command 'NO  +OK', with args beginning with: ' [2J' ")
	c.SendRaw("ECHO \"a\\x41\\n\" \nECHO 'it\\'s'\n\r\nQUIT\r\nPING\r\n")
	c.ExpectNext(`"aA\n"`)
	c.ExpectNext(`"it's"`)
	c.ExpectNext("+OK")
	expectClosed(t, c)
}

func TestBrowsersRequestRunsNothing(t *testing.T) {
	s := start(t)
	c := s.dial()
	c.SendRaw("POST / HTTP/1.1\r\nHost: localhost\r\n\r\nXADD s 1 n v\r\n")
	c.Receive()
	expectClosed(t, c)
	s.dial().Expect("EXISTS s", ":0")
}

func TestClientReply(t *testing.T) {
	c := start(t).dial()
	c.SendRaw("CLIENT REPLY SKIP\r\nECHO skipped\r\nECHO heard\r\nCLIENT REPLY OFF\r\nXADD s 1 n v\r\nXRANGE s - +\r\nNOTHING\r\n" +
		"XREAD BLOCK 1 STREAMS s $\r\nCLIENT REPLY ON\r\nXLEN s\r\n")
	c.ExpectNext(`"heard"`)
	c.ExpectNext("+OK")
	c.ExpectNext(":1")
}

func TestReaderThatStopsIsSlowed(t *testing.T) {
	s := start(t)
	c, idle := s.dial(), s.dial()
	c.Do("XADD", "big", "1", "n", strings.Repeat("v", 1<<20))
	const rounds = 150
	idle.SendRaw(strings.Repeat("XRANGE big - +\r\nXADD progress * n v\r\n", rounds))
	testserver.Eventually(t, "the limit", func() bool { return len(c.Do("XRANGE", "progress", "-", "+").Items) >= 63 })
	for range 100 {
		if done := len(c.Do("XRANGE", "progress", "-", "+").Items); done > 100 {
			t.Fatalf("%d MiB wait for a client that reads nothing", done)
		}
	}
	for range 2 * rounds {
		idle.Receive()
	}
	c.Expect("XLEN progress", ":150")
}

func TestSubscriberThatStopsIsDropped(t *testing.T) {
	s := start(t)
	c, idle := s.dial(), s.dial()
	idle.Do("SUBSCRIBE", "news")
	message := strings.Repeat("v", 1<<20)
	for sent := 0; c.Do("PUBLISH", "news", message).Text == "1"; sent++ {
		if sent > 500 {
			t.Fatal("the subscriber was never dropped")
		}
	}
}

func TestMaxConnections(t *testing.T) {
	s := start(t, "limits: {max_connections: 1}")
	first := s.dial()
	first.Expect("PING", "+PONG")
	refused := s.dial()
	refused.ExpectNext("-ERR max number of clients reached")
	_ = first.Close()
	testserver.Eventually(t, "a free place", func() bool {
		c := s.dial()
		defer c.Close()
		_, _ = c.Write(resptest.Encode(nil, "PING"))
		v, _ := c.Next()
		return v.Text == "PONG"
	})
}

func TestInfoHasWhatToolsLookFor(t *testing.T) {
	c := start(t).dial()
	c.Do("XADD", "s", "1", "n", "v")
	c.Do("XADD", "s", "1", "n", "v")
	c.Do("XADD")
	info := c.Do("INFO", "everything").Text
	for _, want := range []string{
		"redis_version:8.8.0", "connected_clients:1", "\nused_memory:", "loading:0", "role:master", "total_commands_processed:3",
		"cmdstat_xadd:calls=2,", "rejected_calls=1,failed_calls=1", "errorstat_ERR:count=2", "db0:keys=1,expires=0",
	} {
		if !strings.Contains(info, want) {
			t.Errorf("no %q in\n%s", want, info)
		}
	}
	if count, docs := c.Do("COMMAND").Items, c.Do("COMMAND", "DOCS").Items; len(count) < 60 || len(docs) != 2*len(count) {
		t.Errorf("COMMAND has %d commands, and COMMAND DOCS %d items", len(count), len(docs))
	}
}

func TestLargeReplyDoesNotCountAgainstMessages(t *testing.T) {
	s := start(t)
	c, reader := s.dial(), s.dial()
	for range 10 {
		c.Do("XADD", "big", "*", "n", strings.Repeat("v", 7<<20))
	}
	reader.Do("HELLO", "3")
	reader.Do("SUBSCRIBE", "news")
	reader.SendRaw("MULTI\r\nXRANGE big - +\r\nXADD asked 1 n v\r\nEXEC\r\n")
	testserver.Eventually(t, "the read", func() bool { return c.Do("EXISTS", "asked").Text == "1" })
	c.Expect("PUBLISH news hello", ":1")
	for range 4 {
		reader.Receive()
	}
	reader.ExpectNext(`>["message" "news" "hello"]`)
}

func TestSmallRequestsCannotAskForUnboundedWork(t *testing.T) {
	c, long := start(t).dial(), strings.Repeat("a", 1025)
	for _, command := range []string{"KEYS ", "SCAN 0 MATCH ", "PSUBSCRIBE ", "PUBSUB CHANNELS "} {
		c.Expect(command+long, "-ERR the pattern has 1025 bytes, and may have 1024")
	}
	c.Expect("PUBLISH "+strings.Repeat(long, 64)+" x", "-ERR too large: a subject may have 65536 bytes")

	c.Do("XADD", "s", "1", "n", strings.Repeat("v", 1<<20))
	c.Send(strings.Fields("XREAD STREAMS" + strings.Repeat(" s", 5000) + strings.Repeat(" 0", 5000))...)
	header := make([]byte, 5)
	if _, err := io.ReadFull(c.Conn, header); err != nil || string(header) >= "*5000" {
		t.Fatalf("the reply starts with %q, %v", header, err)
	}
}
