package resp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// patient has time for any script that ends, however busy the machine is.
const patient = `adapters: [{type: resp, listen: "127.0.0.1:0", max_script_time: 1m}]`

// twins sends the same commands to Weir and Redis.
type twins struct {
	t           *testing.T
	weir, redis *resptest.Conn
}

func (c twins) same(args ...string) resptest.Value {
	c.t.Helper()
	got, want := c.weir.Do(args...), c.redis.Do(args...)
	if got.String() != want.String() {
		c.t.Errorf("%q\n weir %.2000s\nredis %.2000s", args, got, want)
	}
	return want
}

// inBothVersions runs a test in RESP2 and in RESP3.
func inBothVersions(t *testing.T, test func(twins)) {
	weir, redis := startWith(t, patient), testserver.Redis(t)
	for _, version := range []string{"2", "3"} {
		t.Run("RESP"+version, func(t *testing.T) {
			c := twins{t, weir.dial(), resptest.Dial(t, redis)}
			c.weir.Do("HELLO", version)
			c.redis.Do("HELLO", version)
			test(c)
		})
	}
}

func TestLuaIsAsInRedis(t *testing.T) {
	files, _ := filepath.Glob("testdata/lua/*.lua")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	inBothVersions(t, func(c twins) {
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				c.t.Fatal(err)
			}
			for line := range strings.Lines(string(text)) {
				c.same("EVAL", strings.TrimSpace(line), "1", "key", "arg")
				if strings.Contains(line, "redis.call") {
					c.same("FLUSHALL")
				}
			}
		}
	})
}

func TestScriptCommandsAreAsInRedis(t *testing.T) {
	const (
		adds = "return redis.call('xadd', KEYS[1], ARGV[1], 'n', 'v')"
		one  = "e0e1f9fabfc9d4800c877a703b823ac0578ff8db" // return 1
	)
	inBothVersions(t, func(c twins) {
		for _, command := range []string{
			"FLUSHALL", "SCRIPT|FLUSH", "SCRIPT|FLUSH|x", "SCRIPT|KILL", "SCRIPT|LOAD", "EVALSHA|" + one + "|0", "SCRIPT|LOAD|return 1",
			"SCRIPT|EXISTS|x|" + one, "EVALSHA|" + strings.ToUpper(one) + "|0", "EVALSHA_RO|" + one + "|0", "EVALSHA|x|y", "EVALSHA|" + one + "|y",
			"EVAL|return 1|-1", "EVAL|return 1|2|a", "EVAL||0", "SCRIPT|FLUSH|ASYNC", "SCRIPT|EXISTS|" + one, "EVAL|return 1|0", "SCRIPT|EXISTS|" + one,
			"EVAL_RO|" + adds + "|1|s|1", "EVAL_RO|return redis.call('publish', 'a', 'b')|0", "EVAL_RO|return redis.call('xlen', 's')|0",
			"EVAL|#!lua flags=no-writes,allow-stale\n" + adds + "|1|s|1", "EVAL|#!lua\n" + adds + "|1|s|1", "EVAL_RO|#!lua\nreturn 1|0",
			"EVAL|#!lua|0", "EVAL|#!js\nreturn 1|0", "EVAL|#!lua flags=x\nreturn 1|0", "SCRIPT|LOAD|#!lua name=x\nreturn 1",
			"EVAL|local t = {}\n\nt[1] = 1 ..\n2\nredis.call('nope')|0", "EVAL|local function f()\nerror('x')\nend\npcall(f)\nf()|0",
			"COMMAND|GETKEYS|EVAL|x|2|a|b|c", "COMMAND|GETKEYS|EVALSHA|x|0", "COMMAND|GETKEYS|EVAL|x|3|a",
			// The writes before an error stay.
			"EVAL|redis.call('xadd', 's', 2, 'n', 'v') error('x')|0", "XLEN|s",
			"SCRIPT|FLUSH", "MULTI", "EVALSHA|" + one + "|0", "SCRIPT|LOAD|return 1", "EVALSHA|" + one + "|0", "EVAL|" + adds + "|1|s|3",
			"EVAL|error('x')|0", "EVAL|#!x\n|0", "XREAD|BLOCK|0|STREAMS|s|$", "XLEN|s", "EXEC",
			"MULTI", "SCRIPT|FLUSH", "EVALSHA|" + one + "|0", "EXEC", "MULTI", "SCRIPT|LOAD|return 1", "DISCARD", "SCRIPT|EXISTS|" + one,
			"WATCH|s", "EVAL|" + adds + "|1|s|4", "MULTI", "XLEN|s", "EXEC",
		} {
			c.same(strings.Split(command, "|")...)
		}
	})
}

func TestEndlessScriptIsStopped(t *testing.T) {
	c := startWith(t, `adapters: [{type: resp, listen: "127.0.0.1:0", max_script_time: 50ms}]`).dial()
	expectReply(t, c.Do("EVAL", "while true do end", "0"), "-ERR the script was stopped: it ran for more than 5ms.")
	expectReply(t, c.Do("EVAL", "redis.call('xadd', 's', 1, 'n', 'v') while true do end", "0"), "-ERR the script was stopped: it ran for more than 50ms.")
	c.Expect("KEYS *", `["s"]`)

	c.Do("MULTI")
	for range 100 {
		c.Do("EVAL_RO", "while true do end", "0")
	}
	expectReply(t, c.Do("EXEC").Items[99], "-ERR not run: the transaction's scripts have run for more than 50ms")
}

func TestClientsGetInBetweenLoopingScripts(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second")
	}
	const loopers = 10
	users := "users:"
	for i := range 1 + loopers {
		users += fmt.Sprintf("\n  - {name: u%d, password: open-sesame, admin: true}", i)
	}
	s := startWith(t, `adapters: [{type: resp, listen: "127.0.0.1:0", max_script_time: 100ms}]`, users)
	c := s.login("u0")
	const loops = "redis.call('xadd', 'runs', '*', 'n', 'v') while true do end"
	c.Do("EVAL", loops, "0")
	var conns []*resptest.Conn
	for i := range loopers {
		conns = append(conns, s.login(fmt.Sprint("u", i+1)))
	}
	for _, looper := range conns {
		looper.Send("EVAL", loops, "0")
	}
	seen := map[string]bool{}
	for len(seen) < 4 && !seen[fmt.Sprint(1+loopers)] {
		seen[c.Do("XLEN", "runs").Text] = true
	}
	if len(seen) < 4 {
		t.Errorf("XLEN ran only after %v scripts", seen)
	}
}

func (s server) login(user string) *resptest.Conn {
	c := s.dial()
	c.Expect("AUTH "+user+" open-sesame", "+OK")
	return c
}

func TestOneUserCannotKeepOthersWaiting(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second")
	}
	const loops = "redis.call('xadd', 'runs', '*', 'n', 'v') while true do end"
	for _, how := range []string{"one script", "new scripts", "one script in MULTI", "new scripts in MULTI"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			s := startWith(t, `adapters: [{type: resp, listen: "127.0.0.1:0", max_script_time: 20ms}]`)
			conns := make([]*resptest.Conn, 20)
			commands := make([][]string, len(conns))
			for i := range conns {
				conns[i], commands[i] = s.dial(), []string{"EVAL", loops, "0"}
				if strings.HasPrefix(how, "new") {
					commands[i][1] += fmt.Sprint(" --", i)
				}
				if strings.HasSuffix(how, "MULTI") {
					conns[i].Do("MULTI")
					conns[i].Do(commands[i]...)
					commands[i] = []string{"EXEC"}
				}
			}
			for i, c := range conns {
				c.Send(commands[i]...)
			}
			refused := 0
			for _, c := range conns {
				if reply, _ := c.Next(); strings.Contains(reply.String(), "BUSY not run: the script has waited 600ms") {
					refused++
				}
			}
			if refused < len(conns)/2 {
				t.Errorf("only %d scripts were refused", refused)
			}
			s.dial().Expect("XLEN runs", fmt.Sprint(":", len(conns)-refused))
		})
	}
}

func expectReply(t *testing.T, got resptest.Value, prefix string) {
	t.Helper()
	if !strings.HasPrefix(got.String(), prefix) {
		t.Fatalf("\n got %.500s\nwant %s", got, prefix)
	}
}

// moves takes an entry out of "in", and meets a limit before it has added the entry to "out".
const moves = `
	local entry = redis.call('xrange', 'in', '-', '+')[1]
	redis.call('xdel', 'in', entry[1])
	string.rep('x', tonumber(ARGV[1]))
	redis.call('xadd', 'out', '*', unpack(entry[2]))`

func TestScriptThatMeetsALimitLeavesATranscript(t *testing.T) {
	payload := strings.Repeat("precious", 100)
	for size, reason := range map[string]string{"1e12": "it allocated more than 128 MiB", "1": "max_entries"} {
		c := startWith(t, patient, "limits: {max_entry_size: 1KiB}", "streams: {out: {retention: {max_entries: 1, when_full: refuse}}}").dial()
		c.Do("XADD", "out", "1", "n", "v")
		c.Do("XADD", "in", "1", "n", payload)
		reply := c.Do("EVAL", moves, "0", size).Text
		entries := c.Do("XRANGE", "weir:stopped-scripts:default", "-", "+").Items
		if len(entries) < 2 || !strings.Contains(reply, reason) || !strings.Contains(reply, "is entry "+entries[0].Items[0].Text+" of weir:stopped-scripts") {
			t.Fatalf("got %q and the entries %v", reply, entries)
		}
		var got string
		for i, entry := range entries {
			expectReply(t, *entry.Items[1].Get("part"), fmt.Sprintf(`"%d"`, i+1))
			got += entry.Items[1].Get("transcript").Text
		}
		want := slices.Concat(resptest.Encode(nil, "EVAL", moves, "0", size), resptest.Encode(nil, "xrange", "in", "-", "+"),
			resptest.Encode([]byte("*1\r\n*2\r\n$3\r\n1-0\r\n"), "n", payload), resptest.Encode(nil, "xdel", "in", "1-0"), []byte(":1\r\n"))
		if !strings.HasPrefix(got, string(want)) {
			t.Errorf("\n got %q\nwant %q", got, want)
		}
	}
}

func TestOnlyAScriptThatRemovedSomethingLeavesATranscript(t *testing.T) {
	c := startWith(t, patient, "streams: {s: {groups: {g: {}}}}").dial()
	for command, want := range map[string]string{
		"INCR n": ":0", "XACK s g 9": ":0", "ZPOPMIN none": ":0", "XREADGROUP GROUP g c STREAMS s >": ":0", "EXPIRE due 1000": ":0",
		"ZPOPMIN due": ":1", "DEL due": ":1", "XTRIM s MAXLEN 0": ":1", "XREADGROUP GROUP g c NOACK STREAMS s >": ":1",
	} {
		for _, end := range []string{"string.rep('x', 1e12)", "redis.call('rpush', 'list', 'x')", "return redis.pcall('rpush', 'list', 'x')"} {
			c.Do("XADD", "s", "*", "n", "v")
			c.Do("ZADD", "due", "1", "a")
			reply := c.Do(append([]string{"EVAL", "redis.call(unpack(ARGV)) " + end, "0"}, strings.Fields(command)...)...)
			if got := c.Do("DEL", "weir:stopped-scripts:default").String(); got != want || reply.Kind != '-' {
				t.Errorf("%s, then %s: got %v, and %s transcripts", command, end, reply, got)
			}
		}
	}
}

const (
	pops     = "return redis.call('zpopmin', 'due')[1]"
	noRoom   = "-ERR a script may not remove or acknowledge anything while its transcript could not be stored: "
	twoUsers = `users:
  - {name: ann, password: open-sesame, streams: {manage: ["*"]}}
  - {name: ops, password: open-sesame, admin: true}`
)

func TestTranscriptsAreBoundedForEachUser(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a second")
	}
	s := startWith(t, patient, twoUsers)
	ann, ops := s.login("ann"), s.login("ops")
	ann.Expect("ZADD due 1 a 2 b 3 c 4 d", ":4")
	ann.Expect("MSET lock1 token lock2 token", "+OK")
	fills := append([]string{"EVAL", "redis.call('zpopmin', 'due') string.rep('x', 1e12)", "0"}, slices.Repeat([]string{strings.Repeat("x", 1<<20)}, 32)...)
	for range 2 {
		expectReply(t, ann.Do(fills...), "-ERR the script was stopped")
	}
	stored := ops.Do("XLEN", "weir:stopped-scripts:ann").String()
	expectReply(t, ann.Do("EVAL", pops, "0"), noRoom+"weir:stopped-scripts:ann has reached its limit of 64 MiB")
	expectReply(t, ann.Do("EVAL", "return redis.call('del', 'due')", "0"), noRoom)
	expectReply(t, ann.Do("EVAL", "return redis.call('del', 'lock1')", "0"), ":1")
	expectReply(t, ann.Do("EVAL", "redis.call('del', 'lock2') string.rep('x', 1e12)", "0"), "-ERR the script was stopped")
	ops.Expect("XLEN weir:stopped-scripts:ann", stored)
	expectReply(t, ops.Do("EVAL", pops, "0"), `"c"`)
	ops.Do("XTRIM", "weir:stopped-scripts:ann", "MAXLEN", "1")
	expectReply(t, ann.Do("EVAL", pops, "0"), `"d"`)
}

func TestOnlyAdminsHaveRightsToTranscripts(t *testing.T) {
	ann := startWith(t, patient, twoUsers).login("ann")
	ann.Do("XADD", "mine", "1", "n", "v")
	for _, command := range []string{"XRANGE %s - +", "XREAD STREAMS %s 0", "XADD %s * n v", "SET %s x", "RENAME mine %s", "DEL %s"} {
		expectReply(t, ann.Do(strings.Fields(fmt.Sprintf(command, "weir:stopped-scripts:ops"))...), "-NOPERM")
	}
}

func TestScriptRemovesNothingWhileTheDiskIsFull(t *testing.T) {
	c := startWith(t, patient, "limits: {min_free_disk: 1000TB}").dial()
	expectReply(t, c.Do("EVAL", pops, "0"), noRoom+"the disk has less free space")
	expectReply(t, c.Do("EVAL", "#!lua flags=allow-oom\n"+pops, "0"), "$-1")
	expectReply(t, c.Do("EVAL", "return redis.call('del', 'lock')", "0"), ":0")
}

func TestStoppedScriptKeepsItsTransactionFromAcknowledging(t *testing.T) {
	c := startWith(t, patient, "streams: {s: {retention: {max_entries: 1, when_full: refuse}, groups: {g: {}}}}").dial()
	c.Do("XADD", "s", "1", "n", "v")
	c.Expect("XREADGROUP GROUP g c STREAMS s >", entry(1))
	for source, want := range map[string]string{
		"string.rep('x', 1e12)":                          "[-ERR the script was stopped",
		"return redis.call('xadd', 's', '*', 'n', 'v')":  `[-ERR stream "s" is at its max_entries`,
		"return redis.pcall('xadd', 's', '*', 'n', 'v')": `[-ERR stream "s" is at its max_entries`,
	} {
		c.Do("MULTI")
		c.Do("EVAL", source, "0")
		c.Do("XACK", "s", "g", "1")
		expectReply(t, c.Do("EXEC"), want)
		expectReply(t, c.Do("XPENDING", "s", "g"), "[:1 ")
	}
}

func TestScriptIsIsolatedWhileBlocksLoad(t *testing.T) {
	s := startCold(t)
	c, other := s.dial(), s.dial()
	c.Send("EVAL", "return {redis.call('xlen', 's'), #redis.call('xrange', 's', 2, 3), redis.call('xdel', 's', 2), redis.call('xlen', 's')}", "0")
	testserver.Eventually(t, "a read of the disk", func() bool { return s.disk.Reads.Waiting() > 0 })
	other.Send("XADD", "s", "4", "n", "v")
	s.dial().Expect("PING", "+PONG")
	s.disk.Reads.Open()
	c.ExpectNext("[:3 :2 :1 :2]")
	other.ExpectNext(`"4-0"`)
}

func TestBlockedReaderSeesAWholeScript(t *testing.T) {
	s := startWith(t, patient)
	reader := s.dial()
	reader.Send("XREAD", "BLOCK", "0", "STREAMS", "s", "$")
	s.awaitInfo("blocked_clients:1")
	s.dial().Do("EVAL", "for i = 1, 3 do redis.call('xadd', 's', i, 'n', 'v') end redis.call('xdel', 's', 1, 2)", "0")
	reader.ExpectNext(entry(3))
}

func TestScriptCannotMakeUpErrorCodes(t *testing.T) {
	c := start(t).dial()
	c.Do("EVAL", "error({err = 'MADEUP x'})", "0")
	c.Do("EVAL", "redis.call('xack', 's', 'g', 1) redis.call('xpending', 's', 'g')", "0")
	c.Expect("INFO errorstats", `"# Errorstats\r\nerrorstat_ERR:count=1\r\nerrorstat_NOGROUP:count=1\r\n"`)
}

func TestScriptHasItsCallersRights(t *testing.T) {
	s := startWith(t, patient, `users:
  - {name: ann, password: open-sesame, streams: {write: [ann*]}, subjects: {write: [ann.>]}}
  - {name: bob, password: open-sesame, streams: {manage: [bob*]}}`)
	ann, bob := s.dial(), s.dial()
	expectReply(t, ann.Do("SCRIPT", "LOAD", "return 1"), "-NOAUTH")
	ann.Expect("AUTH ann open-sesame", "+OK")
	bob.Expect("AUTH bob open-sesame", "+OK")
	sha := bob.Do("SCRIPT", "LOAD", "return {redis.acl_check_cmd(unpack(ARGV)), redis.pcall(unpack(ARGV))}").Text
	for command, want := range map[string]string{
		"XADD ann 1 n v": `[:1 "1-0"]`, "PUBLISH ann.a x": "[:1 :0]", "XADD bob 1 n v": "[$-1 -NOPERM", "XRANGE ann - +": "[$-1 -NOPERM",
		"XREAD STREAMS bob 0": "[$-1 -NOPERM", "GET bob": "[$-1 -NOPERM", "SPUBLISH bob.a x": "[$-1 -NOPERM", "FLUSHALL": "[$-1 -NOPERM",
	} {
		expectReply(t, ann.Do(strings.Fields("EVALSHA "+sha+" 0 "+command)...), want)
	}
	bob.Expect("EVALSHA "+sha+" 0 XADD bob 1 n v", `[:1 "1-0"]`)
}

func TestScriptIsAnsweredOnlyOnceItIsDurable(t *testing.T) {
	s := startWith(t, patient)
	c, listener := s.dial(), s.dial()
	listener.Do("SSUBSCRIBE", "news")
	hold := s.HoldSync()
	c.Send("EVAL", "redis.call('spublish', 'news', 'x') redis.call('xadd', 's', 1, 'n', 'v') error('late')", "0")
	hold.Reached()
	s.dial().Expect("PING", "+PONG") // an early reply gets time to leave
	hold.Fail()
	expectClosed(t, c)
	expectClosed(t, listener)
}
