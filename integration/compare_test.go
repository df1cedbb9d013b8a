package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var (
	compareSeed  = flag.Uint64("compare.seed", 1, "the first seed of the comparison with Redis")
	compareSeeds = flag.Uint64("compare.seeds", 4, "how many seeds to compare with Redis")
	compareSteps = flag.Int("compare.steps", 3000, "how many random commands of each kind each seed sends")
)

// TestSameAsRedis sends the same random commands, valid and not, to Weir and
// Redis. Every reply must be the same but for what docs/resp.md lists.
func TestSameAsRedis(t *testing.T) { compareWithRedis(t, respOnly, func(*comparison) {}) }

// TestSameAsRedisWhenCold leaves no room for a cache, and checkpoints every few commands.
func TestSameAsRedisWhenCold(t *testing.T) {
	compareWithRedis(t, respOnly+"memory: 1KiB\n", func(c *comparison) {
		if n := infoNumber(c.t, c.weir, "checkpoints"); n < 5 {
			c.t.Errorf("there were only %d checkpoints between two restarts", n)
		}
	})
}

func compareWithRedis(t *testing.T, yaml string, beforeRestart func(*comparison)) {
	// With one node for each stream, no reply depends on where Redis's nodes end. With long values in its
	// lists, Redis keeps the fields of a small hash in order.
	redis := testserver.Redis(t, "--stream-node-max-bytes", "0", "--stream-node-max-entries", "0", "--hash-max-listpack-value", "65536")
	for seed := *compareSeed; seed < *compareSeed+*compareSeeds; seed++ {
		version := strconv.Itoa(2 + int(seed%2))
		t.Run(fmt.Sprintf("seed %d RESP%s", seed, version), func(t *testing.T) {
			c := &comparison{t: t, process: startWeir(t, yaml), redis: resptest.Dial(t, redis), version: version}
			c.connect()
			c.redis.Do("HELLO", version)
			c.both("FLUSHALL")
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), c: c}
			for step := 1; step <= *compareSteps; step++ {
				for _, take := range steps {
					take(g)
				}
				if step%500 == 0 {
					beforeRestart(c)
					c.restart(g.IntN(2) == 0)
				}
				if step%20 == 0 {
					c.compareState()
				}
			}
		})
	}
}

type comparison struct {
	t           *testing.T
	process     *weir
	weir, redis *resptest.Conn
	version     string
	history     []string
}

func (c *comparison) connect() {
	c.weir = c.process.dial()
	c.weir.Do("HELLO", c.version)
}

func (c *comparison) restart(kill bool) {
	if kill {
		c.process.Kill()
	} else if code := c.process.Stop(); code != 0 {
		c.t.Fatalf("weir exited with %d", code)
	}
	c.process.start()
	c.connect()
	c.history = append(c.history, "(restart)")
}

func (c *comparison) compareState() {
	c.both("KEYS", "*")
	for _, key := range streamNames {
		c.both("XINFO", "STREAM", key, "FULL", "COUNT", "0")
	}
	c.compareValues()
}

// both sends a command to each server and compares the replies.
func (c *comparison) both(args ...string) resptest.Value {
	c.t.Helper()
	c.weir.Send(args...)
	want, got := c.redis.Do(args...), c.weir.Receive()
	c.correctLag(args, want)
	c.check(args, got, want)
	return want
}

// transaction is both for a MULTI.
func (c *comparison) transaction(commands [][]string) {
	c.both("MULTI")
	var queued [][]string
	for _, args := range commands {
		if c.both(args...).Text == "QUEUED" {
			queued = append(queued, args)
		}
	}
	c.checkEach([]string{"EXEC"}, queued, c.weir.Do("EXEC"), c.redis.Do("EXEC"))
}

// checkEach is check for a request that answers with the replies of several commands.
func (c *comparison) checkEach(request []string, commands [][]string, got, want resptest.Value) {
	if want.Kind != '*' || len(got.Items) != len(commands) {
		c.check(request, got, want)
		return
	}
	for i, args := range commands {
		c.check(args, got.Items[i], want.Items[i])
	}
}

func (c *comparison) check(args []string, got, want resptest.Value) {
	c.t.Helper()
	blur(args, &got)
	blur(args, &want)
	if name := strings.ToUpper(args[0]); strings.HasPrefix(name, "Z") || strings.HasPrefix(name, "BZ") {
		allowFewerDigits(got, &want)
	}
	command := fmt.Sprintf("%.40q", args)
	if g, w := got.String(), want.String(); g != w {
		same := 0
		for same < min(len(g), len(w)) && g[same] == w[same] {
			same++
		}
		from := max(same-300, 0)
		c.t.Fatalf("after\n%s\n%s\nweir:  %.700s\nredis: %.700s", strings.Join(c.history[max(len(c.history)-25, 0):], "\n"), command, g[from:], w[from:])
	}
	if name := strings.ToUpper(args[0]); !has([]string{"XINFO", "KEYS", "SCAN", "TYPE", "PEXPIRETIME"}, name) && want.Kind != '-' {
		c.history = append(c.history, fmt.Sprintf("%s => %.150s", command, want))
	}
}

// allowFewerDigits accepts a score with the shortest digits where Redis, which uses Grisu2, has missed them. Wherever
// Redis has found them, the texts must be the same.
func allowFewerDigits(got resptest.Value, want *resptest.Value) {
	for i := range min(len(got.Items), len(want.Items)) {
		allowFewerDigits(got.Items[i], &want.Items[i])
	}
	digits := func(number string) string {
		mantissa, _, _ := strings.Cut(number, "e")
		return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	}
	theirs, err := strconv.ParseFloat(want.Text, 64)
	shortest := digits(strconv.FormatFloat(theirs, 'e', -1, 64))
	if err != nil || want.Kind == ':' || len(digits(want.Text)) < 16 || digits(want.Text) == shortest {
		return
	} else if ours, _ := strconv.ParseFloat(got.Text, 64); ours == theirs && digits(got.Text) == shortest {
		want.Text = got.Text
	}
}

// correctLag replaces the lag that Redis reports with the true one.
func (c *comparison) correctLag(args []string, reply resptest.Value) {
	if !strings.EqualFold(args[0], "XINFO") || reply.Kind == '-' {
		return
	}
	groups := reply.Items
	if list := reply.Get("groups"); list != nil {
		groups = list.Items
	}
	for _, group := range groups {
		if lag := group.Get("lag"); lag != nil {
			ahead := c.redis.Do("XRANGE", args[2], "("+group.Get("last-delivered-id").Text, "+")
			*lag = resptest.Value{Kind: ':', Text: strconv.Itoa(len(ahead.Items))}
		}
	}
}

// blur removes what depends on the clock or on how a server lays out its memory.
func blur(args []string, reply *resptest.Value) {
	switch blurValues(args, reply); strings.ToUpper(args[0]) {
	case "KEYS":
		slices.SortFunc(reply.Items, func(a, b resptest.Value) int { return strings.Compare(a.Text, b.Text) })
	case "TTL", "PTTL":
		blurTime(reply)
	case "XPENDING", "XREADGROUP":
		walk(reply, func(v *resptest.Value) {
			if len(v.Items) == 4 && v.Items[2].Kind == ':' && v.Items[3].Kind == ':' {
				blurTime(&v.Items[2])
			}
		})
	case "XINFO":
		walk(reply, blurInfo)
	}
}

func blurInfo(v *resptest.Value) {
	for _, key := range []string{"radix-tree-keys", "radix-tree-nodes"} {
		if field := v.Get(key); field != nil {
			field.Text = "any"
		}
	}
	for _, key := range []string{"idle", "inactive", "seen-time", "active-time"} {
		if field := v.Get(key); field != nil {
			blurTime(field)
		}
	}
	if pending := v.Get("pending"); pending != nil {
		for _, entry := range pending.Items {
			blurTime(&entry.Items[len(entry.Items)-2])
		}
	}
}

// blurTime keeps what a time says whatever the test's pace: its special values,
// and whether it is recent, long ago, or a date.
func blurTime(v *resptest.Value) {
	switch n, err := strconv.ParseInt(v.Text, 10, 64); {
	case err != nil || n < 0:
	case n < longIdle/2:
		v.Text = "recent"
	case n < 1e12:
		v.Text = "long"
	default:
		v.Text = "date"
	}
}

func walk(v *resptest.Value, visit func(*resptest.Value)) {
	visit(v)
	for i := range v.Items {
		walk(&v.Items[i], visit)
	}
}
