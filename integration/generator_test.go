package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/core"
)

const (
	// longIdle is more milliseconds than a test takes.
	longIdle = 100_000_000
	// future is a time after which both servers generate the same IDs.
	future = 9_000_000_000_000
	maxID  = "18446744073709551615-18446744073709551615"
)

var (
	streamNames = []string{"s", "t", "u"}
	junk        = []string{
		"", "x", "0", "1", "2", "-1", "007", "+5", "1.5", "1-", "1-1-1", "-", "+", "$", ">", "(", "(0-0", "(" + maxID, "=",
		"9223372036854775808", "18446744073709551616", "COUNT", "LIMIT", "MAXLEN", "MINID", "IDS", "KEEPREF", "FORCE", "JUSTID",
		"IDLE", "NOACK", "STREAMS", "GROUP", "MKSTREAM", "ENTRIESREAD", "FULL", "NOMKSTREAM", "RETRYCOUNT", "LASTID", "CLAIM",
	}
)

// generator makes commands that mostly hit something, by looking at Redis.
type generator struct {
	*rand.Rand
	c     *comparison
	key   string
	last  core.ID
	known []string // IDs in or pending in the stream
}

// steps are the kinds of step. Each sends about one command, and they take turns.
var steps = []func(*generator){(*generator).streamStep, (*generator).valueStep, (*generator).scriptStep}

func (g *generator) streamStep() {
	g.look(g.pick("s", "s", "s", "t", "t", "u"))
	switch n := g.IntN(100); {
	case n == 0:
		var commands [][]string
		for range g.IntN(6) {
			if args := g.spoiled(g.change()); g.comparable(args) && !has(args, "DELREF") && !has(args, "*") {
				commands = append(commands, args)
			}
		}
		g.c.transaction(commands)
	case n == 1 && len(g.known) < 60:
		// Enough to span several blocks.
		value := strings.Repeat("v", 1+g.IntN(3000))
		for range 10 + g.IntN(40) {
			g.c.both("XADD", g.key, fmt.Sprintf("%d-*", g.last.Ms), "big", value)
		}
	case n < 25:
		g.send(g.spoiled(g.query()))
	default:
		g.send(g.spoiled(g.change()))
	}
}

func (g *generator) look(key string) {
	g.key, g.last, g.known = key, core.ID{}, nil
	info := g.c.redis.Do("XINFO", "STREAM", key, "FULL", "COUNT", "0")
	if info.Kind == '-' {
		return
	}
	g.last, _ = core.ParseID(info.Get("last-generated-id").Text)
	for _, entry := range info.Get("entries").Items {
		g.known = append(g.known, entry.Items[0].Text)
	}
	for _, group := range info.Get("groups").Items {
		for _, entry := range group.Get("pending").Items {
			g.known = append(g.known, entry.Items[0].Text)
		}
	}
}

func has(args []string, word string) bool { return slices.Contains(args, word) }

// comparable leaves out what depends on the clock, or is documented to differ.
func (g *generator) comparable(args []string) bool {
	name := strings.ToUpper(args[0])
	for i := 1; i < len(args); i++ {
		n, _ := strconv.Atoi(args[i])
		idle := args[i-1] == "CLAIM" || args[i-1] == "IDLE" || i == 4 && strings.HasSuffix(name, "CLAIM")
		if idle && n > 0 && n != longIdle && n != longIdle/2 || args[i-1] == "BLOCK" && args[i] != "1" {
			return false
		}
	}
	switch {
	case name == "XREADGROUP" && has(args, maxID):
		return false
	case strings.Contains(name, "EXPIRE") && len(args) > 2:
		n, err := strconv.ParseInt(args[2], 10, 64)
		return err != nil || n <= 0 || strings.HasSuffix(name, "AT")
	}
	return true
}

func (g *generator) send(args []string) {
	if !g.comparable(args) {
		return
	}
	if len(args) > 1 && args[1] != g.key {
		g.look(args[1])
	}
	if name := strings.ToUpper(args[0]); name == "XADD" || name == "XTRIM" {
		if has(args, "*") && g.last.Ms < future {
			g.c.both("XADD", g.key, strconv.Itoa(future), "f", "v")
		}
		if has(args, "DELREF") {
			g.ackDeleted()
		}
	}
	g.c.both(args...)
	if strings.EqualFold(args[0], "XADD") && len(args) > 1 && !slices.Contains(streamNames, args[1]) {
		g.c.both("DEL", args[1])
	}
}

// ackDeleted settles the pending entries that are no longer in the stream,
// which Redis's DELREF trim overlooks.
func (g *generator) ackDeleted() {
	for _, group := range g.c.redis.Do("XINFO", "GROUPS", g.key).Items {
		name := group.Get("name").Text
		for _, entry := range g.c.redis.Do("XPENDING", g.key, name, "-", "+", "100000").Items {
			if id := entry.Items[0].Text; len(g.c.redis.Do("XRANGE", g.key, id, id).Items) == 0 {
				g.c.both("XACK", g.key, name, id)
			}
		}
	}
}

// spoiled splits a command, and now and then makes a mistake in it.
func (g *generator) spoiled(command string) []string { return g.spoiledWith(junk, command) }

func (g *generator) spoiledWith(junk []string, command string) []string {
	args := strings.Fields(command)
	if g.IntN(10) == 0 {
		args[0] = strings.ToLower(args[0])
	}
	if len(args) == 1 || g.IntN(6) > 0 || has(args, "~") {
		return args
	}
	switch i := 1 + g.IntN(len(args)-1); g.IntN(5) {
	case 0:
		return args[:i]
	case 1:
		return slices.Delete(args, i, i+1)
	case 2:
		return slices.Insert(args, i+1, g.pick(junk...))
	case 3:
		return append(args, args[i:]...)
	default:
		return slices.Replace(args, i, i+1, g.pick(junk...))
	}
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// maybe returns the words one time in n.
func (g *generator) maybe(n int, words ...string) string {
	if g.IntN(n) > 0 {
		return ""
	}
	return strings.Join(words, " ")
}

func (g *generator) number(below int) string { return strconv.Itoa(g.IntN(below)) }
func (g *generator) group() string           { return g.pick("g", "g", "g", "h") }
func (g *generator) consumer() string        { return g.pick("a", "b", "c") }
func (g *generator) idle() string            { return g.pick("0", "0", strconv.Itoa(longIdle/2)) }
func (g *generator) count() string           { return g.maybe(2, "COUNT", g.number(6)) }
func (g *generator) refs() string            { return g.pick("", "", "KEEPREF", "DELREF", "ACKED") }

func (g *generator) id() string {
	if len(g.known) > 0 && g.IntN(5) > 0 {
		return g.pick(g.known...)
	}
	ms := strconv.FormatUint(max(g.last.Ms, 4)-4+g.Uint64N(7), 10)
	return g.pick(ms, ms+"-"+g.number(3), g.last.String(), "0")
}

func (g *generator) bound(edge string) string { return g.pick(edge, edge, g.id(), "("+g.id()) }

func (g *generator) ids() (count, list string) {
	n := 1 + g.IntN(4)
	for range n {
		list += " " + g.id()
	}
	return strconv.Itoa(n), list
}

func (g *generator) trim() string {
	switch g.IntN(8) {
	case 0: // where it trims, ~ is documented to stop elsewhere
		return g.pick("MAXLEN ~ 100000", "MINID ~ 0") + " " + g.maybe(2, "LIMIT", g.number(3))
	case 1, 2, 3:
		return words("MINID", g.maybe(3, "="), g.id(), g.refs())
	}
	return words(g.refs(), "MAXLEN", g.maybe(3, "="), g.number(len(g.known)+2))
}

func words(all ...string) string { return strings.Join(all, " ") }

func (g *generator) add() string {
	next := strconv.FormatUint(g.last.Ms+g.Uint64N(3), 10)
	id := g.pick(next+"-*", next+"-*", next+"-"+g.number(4), next)
	if g.last.Ms >= future || g.IntN(60) == 0 {
		id = g.pick(id, "*", words("IDMP", g.pick("p", "q"), g.number(5), "*"), words("IDMPAUTO", g.pick("p", "q"), "*"))
	}
	fields := g.pick("a 1", "a 2", "a 1 b 2", "b 2 a 1", "a 1 a 1")
	return words("XADD", g.key, g.maybe(10, "NOMKSTREAM"), g.maybe(8, g.trim()), id, fields)
}

// change returns a command that can change something.
func (g *generator) change() string {
	key, group, consumer := g.key, g.group(), g.consumer()
	count, ids := g.ids()
	position, read := g.pick("0", "$", g.id(), g.id()), g.maybe(3, "ENTRIESREAD", strconv.Itoa(g.IntN(20)-1))
	switch n := g.IntN(100); {
	case n < 28:
		return g.add()
	case n < 48:
		sources := g.pick(words(key, ">"), words(key, ">"), words(key, ">"), words(key, g.id()), words(key, "t >", g.pick(">", "0")))
		return words("XREADGROUP GROUP", group, consumer, g.count(), g.maybe(8, "NOACK"), g.maybe(4, "CLAIM", g.idle()), "STREAMS", sources)
	case n < 53:
		return words("XACK", key, group, ids)
	case n < 57:
		return words("XACKDEL", key, group, g.refs(), "IDS", count, ids)
	case n < 61:
		return words("XNACK", key, group, g.pick("SILENT", "FAIL", "FATAL"), "IDS", count, ids, g.maybe(4, "RETRYCOUNT", g.number(5)), g.maybe(4, "FORCE"))
	case n < 67:
		return words("XCLAIM", key, group, consumer, g.idle(), ids, g.maybe(3, g.pick("IDLE "+strconv.Itoa(longIdle), "TIME 1000000", "TIME 0", "IDLE -5")),
			g.maybe(4, "RETRYCOUNT", g.number(5)), g.maybe(4, "FORCE"), g.maybe(3, "JUSTID"), g.maybe(8, "LASTID", g.id()))
	case n < 71:
		return words("XAUTOCLAIM", key, group, consumer, g.idle(), g.bound("-"), g.count(), g.maybe(3, "JUSTID"))
	case n < 74:
		return words("XDEL", key, ids)
	case n < 77:
		return words("XDELEX", key, g.refs(), "IDS", count, ids)
	case n < 81:
		return words("XTRIM", key, g.trim())
	case n < 87:
		return words("XGROUP CREATE", key, group, position, g.maybe(2, "MKSTREAM"), read)
	case n < 90:
		return words("XGROUP SETID", key, group, position, read)
	case n < 93:
		return words("XGROUP", g.pick("CREATECONSUMER", "DELCONSUMER"), key, group, consumer)
	case n < 96:
		return words("XSETID", key, g.id(), g.maybe(3, "ENTRIESADDED", g.number(50)), g.maybe(3, "MAXDELETEDID", g.pick("0-1", g.id())))
	case n < 97:
		return words("XCFGSET", key, g.maybe(2, "IDMP-DURATION", g.pick("100", "5000")), g.maybe(2, "IDMP-MAXSIZE", g.number(4)))
	}
	return g.pick(
		words("XGROUP DESTROY", key, group), words(g.pick("DEL", "UNLINK"), key), words("PERSIST", key),
		words(g.pick("RENAME", "RENAMENX"), key, g.pick(streamNames...)),
		words("PEXPIREAT", key, strconv.Itoa(future+g.IntN(3)), g.pick("", "NX", "XX", "GT", "LT")),
		words("EXPIREAT", key, strconv.Itoa(future/1000+g.IntN(3)), g.pick("", "XX GT", "XX LT")),
		words(g.pick("EXPIRE", "PEXPIRE"), key, "-1", g.pick("NX", "XX", "GT")),
	)
}

// query returns a command that changes nothing.
func (g *generator) query() string {
	key, group := g.key, g.group()
	return g.pick(
		words("XRANGE", key, g.bound("-"), g.bound("+"), g.count()),
		words("XREVRANGE", key, g.bound("+"), g.bound("-"), g.count()),
		words("XREAD", g.count(), "STREAMS", key, g.pick(g.id(), "$", "+", maxID)),
		words("XREAD", g.count(), g.maybe(2, "BLOCK 1"), "STREAMS", key, "t", g.id(), "+"),
		words("XPENDING", key, group),
		words("XPENDING", key, group, g.maybe(3, "IDLE", g.idle()), g.bound("-"), g.bound("+"), g.number(8), g.maybe(2, g.consumer())),
		words("XINFO STREAM", key, g.maybe(2, "FULL", g.count())),
		words("XINFO GROUPS", key),
		words("XINFO CONSUMERS", key, group),
		words(g.pick("XLEN", "TYPE", "EXISTS", "TTL", "PTTL", "EXPIRETIME"), key),
		g.pick("DBSIZE", "KEYS [st]", "EXISTS s t s", "PING", "ECHO x", "XINFO NOTHING", "NOTHING at all"),
	)
}
