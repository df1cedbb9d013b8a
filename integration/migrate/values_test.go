package migrate

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// many runs a command n times in one pipeline, with a number for each "#".
func many(c *resptest.Conn, n int, command string) {
	var commands []byte
	for i := range n {
		commands = resptest.Encode(commands, strings.Fields(strings.ReplaceAll(command, "#", fmt.Sprint(i)))...)
	}
	c.SendRaw(string(commands))
	for range n {
		c.Receive()
	}
}

// values lists a server's strings, hashes and sorted sets with their expiry, without an import's ledger.
func values(c *resptest.Conn) (lines []string) {
	for _, key := range c.Do("KEYS", "*").Items {
		var items []resptest.Value
		switch kind := c.Do("TYPE", key.Text).Text; {
		case strings.HasPrefix(key.Text, "weir:import:ledger:"):
			continue
		case kind == "string":
			items = []resptest.Value{key, c.Do("GET", key.Text)}
		case kind == "hash":
			items = c.Do("HGETALL", key.Text).Items
		case kind == "zset":
			items = c.Do("ZRANGE", key.Text, "0", "-1", "WITHSCORES").Items
		default:
			continue
		}
		lines = append(lines, fmt.Sprint(key, " expires ", c.Do("PEXPIRETIME", key.Text)))
		for pair := range slices.Chunk(items, 2) {
			lines = append(lines, key.Text+" "+pair[0].Text+" "+pair[1].Text)
		}
	}
	slices.Sort(lines)
	return append(lines, "the end")
}

func (s *scene) expectEqualValues() {
	s.t.Helper()
	redis, weir := values(s.redis), values(s.weir)
	for i := range min(len(redis), len(weir)) {
		if redis[i] != weir[i] {
			s.t.Fatalf("\nRedis has %.300q\n Weir has %.300q", redis[i], weir[i])
		}
	}
}

// interfere returns a relay to an address. When a text is first about to pass through it, it sends c a command.
func interfere(t *testing.T, to, text string, c *resptest.Conn, command string) string {
	var done atomic.Bool
	return relay(t, to, func(sent []byte) bool {
		if strings.Contains(string(sent), text) && !done.Swap(true) {
			_, _ = c.Write(resptest.Encode(nil, strings.Fields(command)...))
			_, _ = c.Next()
		}
		return true
	})
}

func TestValuesGoThereAndBack(t *testing.T) {
	testserver.SkipIfShort(t)
	s := newScene(t, "")
	many(s.redis, 1100, "SET key:# # EX 9999")
	many(s.redis, 3000, "HSET big field:# #")
	many(s.redis, 3000, "ZADD due #.1 job:#")
	s.redis.Do("SET", "binary\r\n\x00\xff", testserver.Noise(1, 2<<20))
	s.redis.Do("SET", "empty", "")
	s.redis.Do("HSET", "small", "", "", "a", "1")
	s.do(s.redis, "ZADD odd inf a -inf b 1e300 c 0.1 d", "PEXPIRE due 9999000", "RPUSH list a", "XADD s 1 f v")
	s.succeeds("import --values --dry-run", "Values to copy: 1106, to remove: 0")
	s.weir.Expect("DBSIZE", ":0")
	s.succeeds("import --values", "Values copied: 1106, removed: 0; verified equal: 1106, changing: 0", `list: 1 ("list")`)
	s.expectEqualValues()

	s.process.Kill()
	s.startWeir()
	s.do(s.redis, "DEL key:1 small key:2", "HDEL big field:7", "ZPOPMIN due", "PERSIST key:3", "SET small now-a-string", "SADD key:2 a", "SET new 1")
	s.succeeds("import --values --finish", "Values copied: 5, removed: 2; verified equal: 1105", "is finished")
	s.expectEqualValues()
	s.weir.Expect("KEYS weir:*", "[]")

	s.fails("export --dry-run", `refused "big": Redis has a key`, "refused 1085 more values", "nothing was exported")
	s.newRedis()
	s.succeeds("export --no-values", "Values: 0")
	s.succeeds("export --match [^s]* --dry-run", "Values to export: 1104")
	s.redis.Expect("KEYS *", `["s"]`)
	s.do(s.redis, "DEL s")
	s.succeeds("export", "Values: 1105")
	s.expectEqualValues()
}

func TestAnImportKeepsValuesOfWhichWeirHasTheOnlyCopy(t *testing.T) {
	s := newScene(t, "limits: {max_entry_size: 1KiB}")
	s.do(s.weir, "SET own mine", "SET unrelated mine", "XADD stream 1 f v", "SET value mine")
	s.do(s.redis, "MSET own 1 used 1 stream 1 lost 1 older 2 same 1", "HSET large f "+strings.Repeat("x", 2000), "XADD value 1 f v")
	s.fails("import --values", `refused "own": Weir has a value`, `refused "stream": Weir has a stream`, `refused "large": it has a string, field or member of 2000 bytes`,
		`refused "value": Weir has a string, hash or sorted set`, "verified equal: 4, changing: 0, refused: 3")
	s.do(s.weir, "INCR used")
	s.do(s.redis, "DEL used")
	s.fails("import --values --match used --finish", `refused "used": Weir has a value`, "was not finished")

	s.do(s.redis, "FLUSHALL", "MSET older 1 same 1")
	s.fails("import --values", `refused "lost": it is gone or differs`, `refused "older": it is gone or differs`)
	s.weir.Expect("MGET own used lost older", `["mine" "2" "1" "2"]`)
	s.do(s.redis, "SET same 2")
	s.succeeds("import --values --match same", "copied: 1") // it was found equal after the flush
	s.succeeds("import --values --replace-values", "copied: 1, removed: 2")
	s.weir.Expect("MGET own unrelated used lost older", `["mine" "mine" $-1 $-1 "1"]`)
}

func TestAnImportLeavesAValueThatIsWrittenMeanwhile(t *testing.T) {
	s := newScene(t, "")
	s.do(s.redis, "SET k theirs")
	s.weirAddr = interfere(t, s.weirAddr, "RENAME", resptest.Dial(t, s.weirAddr), "SET k mine")
	s.fails("import --values", `refused "k": Weir has a value`)
	s.weir.Expect("KEYS *", `["k"]`)
	s.weir.Expect("GET k", `"mine"`)
}

func TestValuesThatChangeOrExpireDuringARun(t *testing.T) {
	s := newScene(t, "")
	s.do(s.redis, "SET counter 1", "HSET session a 1 b 2", "HEXPIRE session 999 FIELDS 1 b")
	s.weirAddr = interfere(t, s.weirAddr, "RENAME", resptest.Dial(t, s.redisAddr), "INCR counter")
	s.fails("import --values --finish", "verified equal: 1, changing: 1", `will not expire in Weir: 1 ("session")`)
	many(s.redis, 500, "SET brief:# 1 PX 1#")
	s.succeeds("import --values --finish", "changing: 0")
	s.weir.Expect("GET counter", `"2"`)
	s.newRedis()
	many(s.weir, 500, "SET brief:# 1 PX 1#")
	s.succeeds("export")
	s.redis.Expect("GET counter", `"2"`)
}

func TestValuesThatDoNotFitAreLeftWhole(t *testing.T) {
	testserver.SkipIfShort(t)
	s := newScene(t, "limits: {max_value_memory: 1MiB}")
	s.do(s.redis, "XADD s 1 f v", "SET lock 1")
	many(s.redis, 200, "SET cache:# "+strings.Repeat("x", 6000))
	s.fails("import --values --dry-run", "the import needs 1.2 MiB for values, and max_value_memory is 1.0 MiB", "--no-values")
	s.fails("import --values", `verified "s"`, "no value is copied")
	s.weir.Expect("KEYS *", `["s"]`)
	many(s.redis, 10_000, "SET cache:#:b 1")
	s.fails("import --values --finish", "more keys than fit", "was not finished")
	s.succeeds("import --no-values --dry-run", "string: 10201 (")
	s.succeeds("import --values --match l*", "Values copied: 1")
	s.succeeds("import --no-values --finish")
}

func TestAnInterruptedImportLeavesNoValueHalfCopied(t *testing.T) {
	s := newScene(t, "")
	many(s.redis, 3000, "HSET h field:# old")
	s.succeeds("import --values")
	many(s.redis, 3000, "HSET h field:# new")
	var cut atomic.Bool
	cut.Store(true)
	s.weirAddr = relay(t, s.weirAddr, func(sent []byte) bool { return !cut.Load() || !strings.Contains(string(sent), "RENAME") })
	s.fails("import --values", "run the import again")
	s.weir.Expect("HMGET h field:0 field:2999", `["old" "old"]`)
	cut.Store(false)
	s.succeeds("import --values")
	s.expectEqualValues()
}

func TestAnImportLeavesACacheAloneUnlessAsked(t *testing.T) {
	s := newScene(t, "limits: {max_value_memory: 1MiB}")
	s.do(s.redis, "XADD s 1 f v")
	if out := s.run(s.args("import"), 0); strings.Contains(out, "--values") {
		t.Errorf("Redis has only a stream, but the report is:\n%s", out)
	}
	s.do(s.redis, "SET lock 1")
	many(s.redis, 200, "SET cache:# "+strings.Repeat("x", 6000))
	s.succeeds("import --dry-run", "string: 201 (", "pass --values")
	s.succeeds("import", "pass --values")
	s.fails("import --replace-values", "needs --values")
	s.weir.Expect("KEYS *", `["s"]`)

	s.succeeds("import --values --match lock", "Values copied: 1")
	s.fails("import --finish", "an earlier import has copied values")
	s.succeeds("import --finish --values --match lock")
	s.succeeds("import --finish")
	s.weir.Expect("DBSIZE", ":2")
}

func TestAnImportRemovesTheTemporaryCopiesOfAnInterruptedOne(t *testing.T) {
	s := newScene(t, "limits: {max_value_memory: 1MiB}")
	s.do(s.redis, "SET large "+strings.Repeat("x", 600_000))
	direct := s.weirAddr
	s.weirAddr = relay(t, direct, func(sent []byte) bool { return !strings.Contains(string(sent), "RENAME") })
	s.fails("import --values", "run the import again")
	s.weirAddr = direct
	s.succeeds("import --values --finish", "Values copied: 1")
	s.weir.Expect("KEYS *", `["large"]`)
}

// The second import is interrupted after it has made a temporary copy of its own, of another key.
func TestImportsAtOnceDoNotMixUpValues(t *testing.T) {
	for name, c := range map[string]struct{ at, first, second, want string }{
		"other keys":                    {"RENAME", "--match b", "--match a", `["b" $-1]`},
		"the same keys":                 {"RENAME", "", "", `[$-1 $-1]`},
		"the same keys, before a watch": {"WATCH", "", "", `[$-1 $-1]`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			s.do(s.redis, "SET b b")
			direct := s.weirAddr
			s.weirAddr = relay(t, direct, func(sent []byte) bool { return !strings.Contains(string(sent), "RENAME") })
			second := exec.Command(s.binary, s.args("import --values "+c.second)...)
			redis := resptest.Dial(t, s.redisAddr)
			var once sync.Once
			s.weirAddr = relay(t, direct, func(sent []byte) bool {
				if strings.Contains(string(sent), c.at) {
					once.Do(func() {
						_, _ = redis.Write(resptest.Encode(nil, "SET", "a", "a"))
						_, _ = redis.Next()
						_ = second.Run() // it fails
					})
				}
				return true
			})
			s.succeeds("import --values " + c.first)
			s.weir.Expect("MGET b a", c.want)
			s.weirAddr = direct
			s.succeeds("import --values --finish")
			s.weir.Expect("MGET b a", `["b" "a"]`)
		})
	}
}

func TestAFailedExportLeavesNoValue(t *testing.T) {
	for name, c := range map[string]struct {
		values            int
		at, command, want string
		inWeir            bool
		keys              string
	}{
		"a changed value":        {3, "PEXPIRETIME", "SET k0 other", "changed or deleted in Weir", true, ":0"},
		"a new value":            {3, "PEXPIRETIME", "SET new 1", "changed or deleted in Weir", true, ":0"},
		"a race for a key":       {3, "RENAMENX", "SET k0 mine", "nothing was exported", false, ":1"},
		"a race among many keys": {2001, "RENAMENX", "SET k0 mine", `at the last moment: 1 ("k0")`, false, ":2001"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			many(s.weir, c.values, "SET k# v EX 999")
			other := resptest.Dial(t, s.redisAddr)
			if c.inWeir {
				other = resptest.Dial(t, s.weirAddr)
			}
			s.redisAddr = interfere(t, s.redisAddr, c.at, other, c.command)
			s.fails("export", c.want)
			if s.redis.Expect("DBSIZE", c.keys); !c.inWeir {
				s.redis.Expect("GET k0", `"mine"`)
				s.redis.Expect("TTL k0", ":-1")
			}
		})
	}
}
