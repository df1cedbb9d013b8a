package resp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// TestHeldSyncRevealsNothing has every kind of client execute a command that
// would show an unsynced write, then fails the sync. None may have had a reply.
func TestHeldSyncRevealsNothing(t *testing.T) {
	s := start(t, `streams: {s: {subjects: ["s.>"], groups: {g: {}}}}`)
	c := s.dial()
	c.Expect("XADD doomed 1 n v", `"1-0"`)
	c.Expect("XADD settled 1 n v", `"1-0"`)
	silent := []*resptest.Conn{s.block(1, readAs("a")), s.block(2, "XREAD BLOCK 0 STREAMS s $")}
	subscriber, cache, watcher := s.dial(), s.dial(), s.dial()
	subscriber.Do("PSUBSCRIBE", "*")
	cache.Do("HELLO", "3")
	cache.Expect("CLIENT TRACKING ON", "+OK")
	cache.Expect("XLEN s", ":0")
	watcher.Expect("WATCH s", "+OK")
	watcher.Expect("MULTI", "+OK")
	silent = append(silent, subscriber, cache, watcher)

	hold := s.HoldSync()
	for _, command := range []string{
		"XADD s 1 _subject s.new data v", "DEL doomed", "PUBLISH s.new v", "XADD s 1 n v", "XRANGE s - +", "XREAD STREAMS s +", "XPENDING s g",
		"XINFO STREAM s", "XINFO GROUPS s", "XINFO CONSUMERS s g", "XACK s g 1", "XAUTOCLAIM s g b 0 0", "MEMORY USAGE s",
		"EXISTS doomed", "TYPE doomed", "TTL doomed", "XREVRANGE doomed + -", "KEYS *", "SCAN 0", "DBSIZE", "INFO keyspace", "EXEC",
	} {
		conn := watcher
		if command != "EXEC" {
			conn = s.dial()
			silent = append(silent, conn)
		}
		conn.SendRaw(command + "\r\nCLIENT SETNAME executed\r\n")
		testserver.Eventually(t, command, func() bool {
			list := c.Do("CLIENT", "LIST").Text
			return strings.Contains(list, fmt.Sprintf("addr=%s laddr=%s fd=-1 name=executed", conn.LocalAddr(), conn.RemoteAddr()))
		})
	}
	c.Expect("XLEN settled", ":1") // saw nothing uncommitted
	hold.Fail()
	for _, conn := range append(silent, c) {
		expectClosed(t, conn)
	}
}

// A subscriber may store a message that no stream captures, as a persistent MQTT session does.
func TestPublishWaitsForWhatSubscribersStore(t *testing.T) {
	for name, commands := range map[string][]string{
		"plain":       {"PUBLISH news hello"},
		"transaction": {"MULTI", "PUBLISH news hello", "EXEC"},
		"tracking":    {"HELLO 3", "CLIENT TRACKING ON", "XLEN s", "PUBLISH news hello"},
		"subscribed":  {"HELLO 3", "SUBSCRIBE news", "PUBLISH news hello"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			sessions := broker.NewAudience(func(tx *broker.Tx, offer broker.Offer, _ []int) { _ = tx.SetState("kept", string(offer.Payload)) })
			s.Must(func(tx *broker.Tx) error {
				_, err := sessions.Subscribe(tx, broker.SubscribeOptions{Subject: "news"}, 0)
				return err
			})
			c, last := s.dial(), len(commands)-1
			for _, command := range commands[:last] {
				c.Do(strings.Fields(command)...)
			}
			hold := s.HoldSync()
			c.SendRaw(commands[last] + "\r\n")
			hold.Reached()
			s.dial().Expect("PING", "+PONG") // an early reply gets time to leave
			hold.Fail()
			expectClosed(t, c)
		})
	}
}

func TestOwnMessageFollowsTheReplyToPublish(t *testing.T) {
	c := start(t).dial()
	c.Do("HELLO", "3")
	c.Do("SUBSCRIBE", "news")
	c.SendRaw("PUBLISH news hello\r\nPING\r\n")
	if count, message, pong := c.Receive(), c.Receive(), c.Receive(); count.Text != "1" || len(message.Items) != 3 || pong.Text != "PONG" {
		t.Fatalf("got %v, %v and %v", count, message, pong)
	}
}

func TestLargeTransactionIsOneStep(t *testing.T) {
	const commands = 150_000
	s := start(t)
	c := s.dial()
	request := resptest.Encode(nil, "MULTI")
	for range commands {
		request = resptest.Encode(request, "XADD", "s", "*", "n", "v")
	}
	reader := s.block(1, "XREAD BLOCK 0 STREAMS s +")
	c.SendRaw(string(resptest.Encode(request, "EXEC"))) // all before reading, as pipelines do
	for range commands + 1 {
		c.Receive()
	}
	ids := c.Receive().Items
	if woken := reader.Receive().Items[0].Items[1].Items[0].Items[0]; len(ids) != commands || woken.Text != ids[commands-1].Text {
		t.Fatalf("EXEC gave %d replies, and the reader woke at %s", len(ids), woken)
	}
	s.Restart()
	s.dial().Expect("XLEN s", fmt.Sprint(":", commands))
}
