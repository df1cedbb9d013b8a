package migrate

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// work sends random commands, of which some fail. IDs are small, so that a stream that
// is made anew has some that it had before.
func work(random *rand.Rand, c *resptest.Conn, n int) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	number := func(below int) string { return fmt.Sprint(random.IntN(below)) }
	for range n {
		s, g, who := pick("a", "a", "b", "c\x00\xff\r\n", ""), pick("g", "g", "h \x1b", ""), pick("x", "y", "\xfe", "")
		last := 0
		if v := c.Do("XINFO", "STREAM", s).Get("last-generated-id"); v != nil {
			_, _ = fmt.Sscanf(v.Text, "%d-", &last)
		}
		id := func() string { return fmt.Sprint(max(last-random.IntN(12), 1), "-", random.IntN(2)) }
		commands := [][]string{
			{"XREADGROUP", "GROUP", g, who, "COUNT", "3", "STREAMS", s, ">"},
			{"XREADGROUP", "GROUP", g, who, "COUNT", "5", "STREAMS", s, pick(">", "0")},
			{"XREADGROUP", "GROUP", g, who, "COUNT", "1", "NOACK", "STREAMS", s, ">"},
			{"XGROUP", "CREATE", s, g, pick("0", "$"), "MKSTREAM"},
			{"XACK", s, g, id(), id()},
			{"XDEL", s, id()},
			{"XCLAIM", s, g, who, "0", id(), id(), "IDLE", number(100_000), "RETRYCOUNT", number(9), "FORCE"},
			{"XCLAIM", s, g, who, "0", id(), "JUSTID"},
			{"XNACK", s, g, pick("SILENT", "FAIL", "FATAL"), "IDS", "1", id()},
		}
		switch roll := random.IntN(100); {
		case roll < 40:
			value := strings.Repeat(pick("v", "\r\n", "\x00\xff"), random.IntN(2)*random.IntN(300))
			commands = [][]string{{"XADD", s, fmt.Sprint(last+random.IntN(2), "-*"), "f", value, pick("f", ""), number(1000)}}
		case roll < 49:
			commands = [][]string{
				{"XTRIM", s, "MAXLEN", number(20)}, {"XTRIM", s, "MINID", id()}, {"XTRIM", s, "MAXLEN", "0"},
				{"XGROUP", "SETID", s, g, id(), "ENTRIESREAD", number(5)}, {"XGROUP", "DESTROY", s, g},
				{"XGROUP", "DELCONSUMER", s, g, who}, {"XGROUP", "CREATECONSUMER", s, g, who},
				{"XSETID", s, fmt.Sprint(last + 2), "ENTRIESADDED", "5000"}, {"XSETID", s, id()},
				{"EXPIRE", s, "9000"}, {"PERSIST", s}, {"XCFGSET", s, "IDMP-MAXSIZE", "7"},
				{"DEL", s}, {"RENAME", s, "b"}, {"XAUTOCLAIM", s, g, who, "0", "0", "COUNT", "2"},
			}
		}
		c.Do(commands[random.IntN(len(commands))]...)
	}
}

func TestStateIsEqualAfterImportCatchUpAndExport(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, random := newScene(t, ""), rand.New(rand.NewPCG(seed, 0))
			for round := range 6 {
				work(random, s.redis, 30+random.IntN(300))
				s.succeeds("import", "changing: 0, refused: 0")
				if round == 3 {
					s.process.Kill()
					s.startWeir()
				}
				s.expectEqual()
			}
			s.succeeds("import --finish", "The import is finished")
			work(random, s.weir, 200)
			s.newRedis()
			if len(s.redis.Do("COMMAND", "INFO", "XNACK").Items[0].Items) == 0 {
				t.Skip("this server cannot hold all that the work may have made")
			}
			s.succeeds("export", "verified equal")
			s.expectEqual("seen-time", "active-time")
		})
	}
}

func TestListsLongerThanAPage(t *testing.T) {
	s := newScene(t, "")
	fill(s.redis, "s", 4500)
	for range 12 {
		s.redis.Do("XADD", "large", "*", "f", strings.Repeat("v", 400_000))
	}
	s.do(s.redis, "XADD s 18446744073709551615-18446744073709551615 f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >")
	s.succeeds("import", `verified "s" (entries: 4501, groups: 1, pending: 4501)`)
	s.do(s.redis, "XDEL s 2000 2001 4000", "XACK s g 1 2000 4400", "XTRIM s MINID 100", "XCLAIM s g d 0 4001")
	s.succeeds("import", "verified equal: 2")
	s.expectEqual()
	s.newRedis()
	s.succeeds("export")
	s.expectEqual("seen-time", "active-time")
}
