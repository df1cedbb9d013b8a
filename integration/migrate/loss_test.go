package migrate

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestEntriesThatARestartLostAreKept(t *testing.T) {
	s := newScene(t, "")
	for _, name := range []string{"emptied", "rewound", "renumbered", "trimmed"} {
		fill(s.redis, name, 3)
	}
	s.succeeds("import")
	again := "import --source-name " + s.redisAddr + "/0"

	// The producers have gone on, so no last ID or count is behind Weir's.
	s.newRedis()
	fill(s.redis, "rewound", 2)
	fill(s.redis, "trimmed", 3)
	for i := range 4 {
		s.do(s.redis, "XADD emptied * f v", "XADD rewound * f v", "XADD trimmed * f v", fmt.Sprintf("XADD renumbered %d f v", i+1))
	}
	s.do(s.redis, "XDEL trimmed 3", "XTRIM trimmed MINID 2")
	for range 2 {
		s.fails(again, `refused "emptied"`, `refused "rewound"`, `refused "renumbered"`, "has restarted", `verified "trimmed" (entries: 5`)
	}
	for _, name := range []string{"emptied", "rewound", "renumbered"} {
		s.weir.Expect("XRANGE "+name+" - +", `[["1-0" ["n" "0"]] ["2-0" ["n" "1"]] ["3-0" ["n" "2"]]]`)
	}
	s.do(s.weir, "DEL emptied rewound renumbered")
	s.succeeds(again)
	s.expectEqual()
}

func TestEntriesThatAReplicaLostWithItsPrimaryAreKept(t *testing.T) {
	s := newScene(t, "")
	follow := func(primary string) {
		s.do(s.redis, "REPLICAOF "+strings.Replace(primary, ":", " ", 1))
		testserver.Eventually(t, "the replica's link", func() bool {
			return strings.Contains(s.redis.Do("INFO", "replication").Text, "master_link_status:up")
		})
	}
	s.newRedis("--repl-diskless-sync-delay", "0")
	fill(s.redis, "s", 3)
	primary := s.redisAddr
	s.newRedis()
	follow(primary)
	s.succeeds("import", `verified "s"`, "is a replica")
	follow(testserver.Redis(t, "--repl-diskless-sync-delay", "0"))
	s.fails("import", `refused "s"`)
	s.weir.Expect("XLEN s", ":3")
}

func TestEntriesThatRedisLostWithoutARestartAreKept(t *testing.T) {
	restore := func(s *scene, older string) { s.redis.Do("RESTORE", "s", "0", older, "REPLACE") }
	failBack := func(s *scene, older string) {
		addr := testserver.Redis(s.t, "--repl-diskless-sync-delay", "0")
		resptest.Dial(s.t, addr).Do("RESTORE", "s", "0", older)
		s.do(s.redis, "REPLICAOF "+strings.Replace(addr, ":", " ", 1))
		testserver.Eventually(s.t, "the older copy", func() bool { return s.redis.Do("XLEN", "s").Text == "5" })
		s.do(s.redis, "REPLICAOF NO ONE")
	}
	reload := func(s *scene, _ string) { s.do(s.redis, "DEBUG RELOAD NOSAVE") }
	goOn := strings.Repeat("XADD s * f v,", 12)
	for name, c := range map[string]struct {
		lose func(s *scene, older string)
		then string
	}{
		"a failback":                  {failBack, ""},
		"a failback, and appends":     {failBack, goOn},
		"a failback, and deletions":   {failBack, "XADD s 11 f v,XDEL s 11,XSETID s 11 ENTRIESADDED 11"},
		"a reload":                    {reload, ""},
		"a restore":                   {restore, ""},
		"a restore, and the same IDs": {restore, "XADD s 6 f v,XADD s 10 n 9,XSETID s 10 ENTRIESADDED 10"},
		"a flush":                     {nil, "FLUSHALL"},
		"a flush, appends and a trim": {nil, "FLUSHALL," + goOn + "XTRIM s MAXLEN 1"},
		"an eviction":                 {nil, "CONFIG SET maxmemory-policy allkeys-random,CONFIG SET maxmemory 1,CONFIG SET maxmemory 0"},
		"a client's earlier copy":     {nil, "DEL s,XADD s 1 n 0,XADD s 2 n 1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "")
			s.newRedis("--enable-debug-command", "yes")
			fill(s.redis, "s", 5)
			s.do(s.redis, "SAVE")
			older := s.redis.Do("DUMP", "s").Text
			fill(s.redis, "s", 10)
			s.succeeds("import", `verified "s" (entries: 10`)
			before := state(s.weir, nil)
			if c.lose != nil {
				c.lose(s, older)
			}
			s.do(s.redis, strings.FieldsFunc(c.then, func(r rune) bool { return r == ',' })...)
			for _, command := range []string{"import --dry-run", "import", "import"} {
				s.fails(command, `refused "s"`, "only copy")
			}
			if after := state(s.weir, nil); fmt.Sprint(after) != fmt.Sprint(before) {
				t.Fatalf("the import changed\n%q to\n%q", before, after)
			}
		})
	}
}

func TestGroupsThatWentBackWithRedisAreKept(t *testing.T) {
	s := newScene(t, "")
	older := map[string]string{}
	for _, name := range []string{"moved", "lost", "same"} {
		fill(s.redis, name, 3)
		older[name] = s.redis.Do("DUMP", name).Text
		s.do(s.redis, "XGROUP CREATE "+name+" g 0")
	}
	older["moved"] = s.redis.Do("DUMP", "moved").Text
	s.do(s.redis, "XREADGROUP GROUP g c STREAMS moved >")
	s.succeeds("import")
	s.do(s.redis, "XDEL same 2")
	for _, name := range []string{"moved", "lost"} {
		s.redis.Do("RESTORE", name, "0", older[name], "REPLACE")
	}
	s.fails("import", `refused "moved"`, `refused "lost"`, `verified "same" (entries: 2`)
	s.weir.Expect("XPENDING moved g", `[:3 "1-0" "3-0" [["c" "3"]]]`)
}

func TestEntriesThatRedisLosesDuringAnImportAreKept(t *testing.T) {
	for _, loss := range []string{"FLUSHALL", "DEL s"} {
		t.Run(loss, func(t *testing.T) {
			s := newScene(t, "")
			fill(s.redis, "s", 100)
			var done atomic.Bool
			other := resptest.Dial(t, s.redisAddr)
			s.redisAddr = relay(t, s.redisAddr, func(sent []byte) bool {
				if strings.Contains(string(sent), "\r\n8-1\r\n") && s.weir.Do("XLEN", "s").Text == "100" && !done.Swap(true) {
					other.Do(strings.Fields(loss)...) // ahead of the verification's second page
				}
				return true
			})
			s.succeeds("import", "was changing")
			s.weir.Expect("XLEN s", ":100")
			if loss == "FLUSHALL" {
				s.fails("import", `refused "s"`)
			} else {
				s.succeeds("import", `removed "s"`)
			}
		})
	}
}

func TestStreamsThatRedisLosesWhileTheyAreListedAreKept(t *testing.T) {
	s := newScene(t, "")
	fill(s.redis, "s", 10)
	var armed atomic.Bool
	other := resptest.Dial(t, s.redisAddr)
	s.redisAddr = relay(t, s.redisAddr, func(sent []byte) bool {
		if strings.Contains(string(sent), "SCAN") && armed.Swap(false) {
			other.Do("FLUSHALL")
		}
		return true
	})
	s.succeeds("import")
	armed.Store(true)
	s.fails("import", `refused "s"`)
	s.weir.Expect("XLEN s", ":10")
}

func TestEntriesThatAnOlderCopyLacksAreKeptAfterAppends(t *testing.T) {
	s := newScene(t, "")
	fill(s.redis, "s", 5)
	s.do(s.redis, "COPY s older")
	fill(s.redis, "s", 10)
	s.succeeds("import --match s")
	s.do(s.redis, "RENAME older s", "XADD s 11 f v")
	for range 2 {
		s.fails("import", `refused "s"`, "only copy")
		s.weir.Expect("XLEN s", ":11")
	}
}

func TestEvictionsCountOnlyForStreamsThatCanBeEvicted(t *testing.T) {
	s := newScene(t, "")
	s.newRedis("--maxmemory-policy", "volatile-lru")
	for _, name := range []string{"trimmed", "emptied", "deleted", "expiring"} {
		fill(s.redis, name, 5)
	}
	s.do(s.redis, "EXPIRE expiring 100000")
	var armed atomic.Bool
	other := resptest.Dial(t, s.redisAddr)
	s.redisAddr = relay(t, s.redisAddr, func(sent []byte) bool {
		if strings.Contains(string(sent), "SCAN") && armed.Swap(false) {
			evict(other)
		}
		return true
	})
	s.succeeds("import")
	s.do(s.redis, "XTRIM trimmed MAXLEN 2", "XTRIM emptied MAXLEN 0", "DEL deleted")
	evict(s.redis)
	armed.Store(true)
	s.fails("import", `verified "trimmed" (entries: 2`, `verified "emptied"`, `removed "deleted"`, `refused "expiring"`)
	s.weir.Expect("XLEN expiring", ":5")
}

// evict has Redis evict a new key, and every other one that its policy allows.
func evict(redis *resptest.Conn) {
	redis.Do("SET", "cached", "v", "EX", "100000")
	redis.Do("CONFIG", "SET", "maxmemory", "1")
	for redis.Do("EXISTS", "cached", "expiring").Text != "0" {
		redis.Do("PING")
	}
	redis.Do("CONFIG", "SET", "maxmemory", "0")
}

func TestCopyingNothingByMistakeIsNoSuccess(t *testing.T) {
	s := newScene(t, "")
	s.fails("import --finish", "no stream", "database")
	fill(s.redis, "orders", 1)
	fill(s.weir, "jobs", 1)
	s.fails("import --match order", `no stream matches "order"`)
	s.fails("import --match jobs", `no stream matches "jobs"`)
	s.fails("export --match job", `no stream or value matches "job"`)
}

func TestExportWarnsOfARedisThatForgets(t *testing.T) {
	s := newScene(t, "")
	fill(s.weir, "s", 1)
	s.newRedis("--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru", "--appendonly", "no")
	s.succeeds("export --dry-run", "allkeys-lru")
	s.succeeds("export", "allkeys-lru", "next snapshot")
	s.newRedis("--appendonly", "yes")
	if output := s.run(s.args("export"), 0); strings.Contains(output, "evict") || strings.Contains(output, "snapshot") {
		t.Fatal(output)
	}
}
