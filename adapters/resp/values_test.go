package resp_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const wrongType = "-WRONGTYPE Operation against a key holding the wrong kind of value"

func expectPrefix(t *testing.T, got resptest.Value, want string) {
	t.Helper()
	if !strings.HasPrefix(got.String(), want) {
		t.Fatalf("got %.300s, want %s...", got, want)
	}
}

// transact runs commands in a MULTI, and returns the reply to EXEC.
func transact(c *resptest.Conn, commands ...string) resptest.Value {
	c.Expect("MULTI", "+OK")
	for _, command := range commands {
		c.Expect(command, "+QUEUED")
	}
	return c.Do("EXEC")
}

func TestBlockedPopsAreServedInOrder(t *testing.T) {
	s := start(t)
	c := s.dial()
	gone := s.block(1, "BZPOPMIN z 0")
	first, second := s.block(2, "BZPOPMIN other z 0"), s.block(3, "BZMPOP 0 1 z MAX COUNT 2")
	third, reader := s.block(4, "BZPOPMAX z 0"), s.block(5, "XREAD BLOCK 0 STREAMS z $")
	_ = gone.Close()
	s.awaitInfo("blocked_clients:4")
	c.Expect("SET other text", "+OK")
	c.Expect("XADD z 1 f v", `"1-0"`)
	expectPrefix(t, reader.Receive(), `[["z"`)
	c.Expect("DEL z", ":1")
	expectPrefix(t, transact(c, "ZADD z 1 taken-back", "DEL z"), "[:1 :1]")
	c.Expect("ZADD z 1 a 2 b 3 c", ":3")
	first.ExpectNext(`["z" "a" "1"]`)
	second.ExpectNext(`["z" [["c" "3"] ["b" "2"]]]`)
	c.Expect("ZADD elsewhere 5 e 6 f", ":2")
	c.Expect("RENAME elsewhere z", "+OK")
	third.ExpectNext(`["z" "f" "6"]`)
	c.Expect("ZRANGE z 0 -1", `["e"]`)
	c.Expect("BZPOPMIN none 0.001", "*-1")
}

func TestAValueOverAStreamEndsOnlyItsGroupReads(t *testing.T) {
	s := start(t)
	c := s.dial()
	c.Expect("XGROUP CREATE s g $ MKSTREAM", "+OK")
	member, reader := s.block(1, readAs("a")), s.block(2, "XREAD BLOCK 0 STREAMS s $")
	c.Expect("SET s v", "+OK")
	member.ExpectNext(wrongType)
	c.Expect("DEL s", ":1")
	c.Expect("XADD s 1 f v", `"1-0"`)
	reader.ExpectNext(`[["s" [["1-0" ["f" "v"]]]]]`)
}

func TestChangesToValuesBreakWatchesAndCaches(t *testing.T) {
	s := start(t)
	c, cache, watcher := s.dial(), s.dial(), s.dial()
	cache.Do("HELLO", "3")
	cache.Expect("CLIENT TRACKING ON", "+OK")
	for _, change := range []string{"HSET k f w", "HDEL k f", "PEXPIRE k 1", "RENAME k j", "RENAME other k", "SET k v", "FLUSHALL"} {
		c.Do("DEL", "k")
		c.Expect("HSET k f v", ":1")
		c.Expect("SET other v", "+OK")
		cache.Expect("HGET k f", `"v"`)
		watcher.Expect("WATCH k", "+OK")
		c.Do(strings.Fields(change)...)
		cache.ExpectNext(`>["invalidate" ["k"]]`)
		expectPrefix(t, transact(watcher, "PING"), "*-1")
	}
	c.Expect("SET k v PX 1", "+OK")
	testserver.Eventually(t, "the expiry of a key that nobody reads", func() bool { return c.Do("DBSIZE").Text == "0" })
}

func TestHeldSyncRevealsNoValue(t *testing.T) {
	s := start(t)
	c := s.dial()
	c.Expect("MSET doomed v settled v", "+OK")
	silent := []*resptest.Conn{s.block(1, "BZPOPMIN z 0")}
	hold := s.HoldSync()
	for _, command := range []string{
		"SET new v", "DEL doomed", "ZADD z 1 a", "HSET h f v", "GET new", "GET doomed", "SET new w NX", "HGETALL h", "HSETNX h f w", "ZCARD z",
		"MGET settled new", "XADD new * f v", "XLEN h", "TYPE new", "KEYS *", "DBSIZE",
	} {
		conn := s.dial()
		silent = append(silent, conn)
		conn.SendRaw(command + "\r\nCLIENT SETNAME executed\r\n")
		testserver.Eventually(t, command, func() bool { return strings.Count(c.Do("CLIENT", "LIST").Text, "name=executed") == len(silent)-1 })
	}
	c.Expect("GET settled", `"v"`)
	hold.Fail()
	for _, conn := range silent {
		expectClosed(t, conn)
	}
}

func TestRightsToValues(t *testing.T) {
	s := start(t, `users:
  - {name: admin, password: a long password, admin: true}
  - {name: reader, password: a long password, streams: {read: ["*"]}}
  - {name: consumer, password: a long password, streams: {consume: ["*"]}}
  - {name: writer, password: a long password, streams: {write: ["*"]}}
  - {name: both, password: a long password, streams: {read: ["*"], write: ["*"]}}
  - {name: manager, password: a long password, streams: {manage: ["*"]}}
  - {name: stranger, password: a long password, streams: {manage: [own]}}`)
	conns := map[string]*resptest.Conn{}
	for _, user := range s.Config().Users {
		conns[user.Name] = s.dial()
		conns[user.Name].Do("AUTH", user.Name, "a long password")
	}
	for users, commands := range map[string]string{
		"reader both manager": "GET k,MGET k,STRLEN k,HGETALL h,HLEN h,HSCAN h 0,ZRANGE z 0 -1,ZSCORE z m",
		"writer both manager": "SET k v NX EX 9,MSET k v,APPEND k v,DEL k,DELEX k,PEXPIRE k 9,PERSIST k,HSET h f v,HSETNX h f v,HDEL h f,ZADD z 1 m,ZREMRANGEBYRANK z 0 0",
		"both manager": "INCR k,GETDEL k,GETEX k,SET k v GET,SET k v IFEQ 1,DELEX k IFEQ 1,HINCRBY h f 1,ZADD z INCR 1 m,ZPOPMIN z,BZPOPMIN z 1,ZMPOP 1 z MIN," +
			"RENAME k own",
		"manager":                             "SET s v,MSET k 2 s v,MSETEX 1 s v,RENAME k s,RENAME s k,DEL k s,DELEX s,PEXPIRE s 9",
		"reader consumer writer both manager": "EXISTS k,TYPE h,PTTL z,WATCH k,MEMORY USAGE k",
		"reader consumer both manager":        "EXISTS s,TYPE s,WATCH s",
	} {
		for command := range strings.SplitSeq(commands, ",") {
			for _, user := range strings.Fields("reader consumer writer both manager stranger") {
				transact(conns["admin"], "FLUSHALL", "SET k 1", "HSET h f 1", "ZADD z 1 m", "XADD s 1 f v")
				reply := conns[user].Do(strings.Fields(command)...)
				if allowed := strings.Contains(users, user); allowed && reply.Kind == '-' || !allowed && !strings.HasPrefix(reply.Text, "NOPERM") {
					t.Errorf("%s by %s: %s", command, user, reply)
				} else if !allowed {
					expectPrefix(t, transact(conns["admin"], "GET k", "XLEN s"), `["1" :1]`)
				}
			}
		}
	}
	conns["admin"].Expect("SET own v", "+OK")
	conns["stranger"].Expect("KEYS *", `["own"]`)
	conns["stranger"].Expect("DBSIZE", ":1")
}

// fill stores strings until there is no room for another.
func fill(t *testing.T, c *resptest.Conn) {
	for i, size := 0, 1<<19; size > 0; i++ {
		if reply := c.Do("SET", fmt.Sprint("filler", i), strings.Repeat("x", size)); reply.Kind == '-' {
			expectPrefix(t, reply, "-OOM command not allowed: values take")
			size /= 2
		}
	}
}

func TestNoAckWithoutItsOutput(t *testing.T) {
	s := start(t, "limits: {max_value_memory: 1MiB, max_entry_size: 1MiB}", "streams: {out: {retention: {max_entries: 2, when_full: refuse}}}")
	c := s.dial()
	c.Expect("XGROUP CREATE in g $ MKSTREAM", "+OK")
	c.Expect("XADD in 1 f v", `"1-0"`)
	c.Do("XREADGROUP", "GROUP", "g", "a", "STREAMS", "in", ">")
	c.Expect("XADD out 1 f v", `"1-0"`)
	const mark, output, ack = "SET done:1 1 EX 100", "XADD out * f v", "XACK in g 1"
	refuse := func(want string, commands ...string) {
		t.Helper()
		length := c.Do("XLEN", "out")
		expectPrefix(t, transact(c, commands...), want)
		expectPrefix(t, transact(c, "EXISTS done:1", "XLEN out", "XPENDING in g"), fmt.Sprintf("[:0 %s [:1 ", length))
	}
	inAnyOrder := func(want string) {
		t.Helper()
		for _, order := range [][]string{{mark, output, ack}, {output, mark, ack}, {ack, output, mark}, {ack, mark, output}} {
			refuse(want, order...)
		}
	}
	const abort = "-EXECABORT Transaction discarded because of: "
	refuse(abort+`stream "out"`, mark, output, output, ack)
	refuse(abort+`"out" is reserved`, mark, "SET out v", ack)
	fill(t, c)
	inAnyOrder(abort + "OOM")
	c.Expect("DEL filler0", ":1")
	c.Expect("XADD out 2 f v", `"2-0"`)
	inAnyOrder(abort + `stream "out"`)
	refuse(abort+`stream "out"`, ack, output)
	refuse(abort+`stream "out"`, "XACK out g 1", output)
	c.Expect("WEIR.RETENTION SET in max_bytes 64KiB drop_acked yes", "+OK")
	refuse(abort+"the entry takes", ack, "XADD in * f "+strings.Repeat("v", 64<<10))

	// These refusals are not foreseen, and stop the transaction.
	for _, commands := range [][]string{{output, ack}, {"XADD out MAXLEN 9 * f v", mark, ack}, {"SETRANGE big 1000000 x", mark, ack}} {
		refuse("[-", commands...)
		expectPrefix(t, transact(c, commands...).Items[1], "-ERR not run: an earlier command of the transaction was refused")
	}
	// One that makes its own room runs, and so does one with an error that Redis has too.
	expectPrefix(t, transact(c, "XTRIM out MAXLEN 0", "XADD out 3 f v", "INCR in", mark, ack), `[:2 "3-0" `+wrongType+" +OK :1]")
	expectPrefix(t, transact(c, "EXISTS done:1", "XPENDING in g"), "[:1 [:0 ")
}

func TestRivalPopsInPartsGetTheirCounts(t *testing.T) {
	s := start(t)
	const rivals, each = 3, 5000
	add := []string{"ZADD", "z"}
	for i := range rivals*each + 1 {
		add = append(add, strconv.Itoa(i), fmt.Sprint("m", i))
	}
	conns, popped := []*resptest.Conn{s.dial(), s.dial(), s.dial()}, map[string]bool{}
	conns[0].Do(add...)
	for _, c := range conns {
		c.SendRaw(fmt.Sprintf("ZPOPMIN z %d\r\n", each))
	}
	for _, c := range conns {
		for pair := range slices.Chunk(c.Receive().Items, 2) {
			popped[pair[0].Text] = true
		}
	}
	if len(popped) != rivals*each {
		t.Fatalf("%d different members were popped", len(popped))
	}
	conns[0].Expect("ZRANGE z 0 -1", `["m15000"]`)
}

func TestLargeValuesAndReplies(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends several megabytes")
	}
	s := start(t)
	c := s.dial()
	const n = 40_000 // enough for snapshots and for parts
	var pairs []string
	for i := range n {
		pairs = append(pairs, strconv.Itoa(i), fmt.Sprint("m", i))
	}
	long := strings.Repeat("0123456789", 400_000)
	commands := [][]string{{"HSET", "h", "long", long}, {"SET", "long", long}, {"HELLO", "3"}}
	for half := range slices.Chunk(pairs, n) {
		commands = append(commands, append([]string{"ZADD", "z"}, half...), append([]string{"HSET", "h"}, half...))
	}
	for _, args := range commands {
		if reply := c.Do(args...); reply.Kind == '-' {
			t.Fatal(reply)
		}
	}
	if c.Do("GET", "long").Text != long {
		t.Fatal("a long string has changed")
	}
	got := transact(c, "HGETALL h", "ZRANGE z 0 -1 REV WITHSCORES", "MGET long none long", "DEL h", "SETRANGE long 0 x", "ZADD z -1 m0").Items
	if len(got[0].Items) != 2*n+2 || got[0].Get("long").Text != long || got[2].Items[2].Text != long || got[1].Items[n-1].String() != `["m0" ,0]` {
		t.Fatalf("the replies have changed: %.100s", got)
	}
	c.Expect("ZREMRANGEBYSCORE z 10 (20010", ":20000")
	popped := c.Do("ZPOPMAX", "z", "19000").Items
	if len(popped) != 19000 || popped[18999].String() != `["m21000" ,21000]` {
		t.Fatalf("%d members were popped", len(popped))
	}
	c.Expect("ZCARD z", ":1000")
	picked := map[string]bool{}
	for _, member := range c.Do("ZRANDMEMBER", "z", "999").Items {
		picked[member.Text] = true
	}
	for cursor, first := "0", true; first || cursor != "0"; first = false {
		page := c.Do("ZSCAN", "z", cursor, "COUNT", "100").Items
		for i := 0; i < len(page[1].Items); i += 2 {
			picked[page[1].Items[i].Text] = !picked[page[1].Items[i].Text]
		}
		cursor = page[0].Text
	}
	if text := fmt.Sprint(picked); len(picked) != 1000 || strings.Count(text, "true") != 1 {
		t.Fatalf("ZRANDMEMBER and ZSCAN saw %d members, and %d only once", len(picked), strings.Count(text, "true"))
	}

	c.Do(append([]string{"MSET"}, pairs[:10_000]...)...)
	if names := c.Do("KEYS", "*").Items; len(names) != 5002 {
		t.Fatalf("KEYS listed %d names", len(names))
	}
	if deleted := c.Do(append([]string{"DEL"}, pairs...)...); deleted.Text != "5000" {
		t.Fatalf("DEL answered %s", deleted)
	}
	c.Expect("MGET"+strings.Repeat(" long", 150), "-ERR the reply would be larger than the limit of 512 MiB")
	c.Expect("HSET h"+strings.Repeat(" f v", 20_010), "-ERR a command on values may have 40010 arguments")
	c.Expect("ZRANDMEMBER z -9223372036854775807", "-ERR a command may pick 20000 elements at random")
	c.Expect("SETRANGE long 8388608 x", "-ERR the string would have 8388609 bytes, and max_entry_size is 8388608")
}
