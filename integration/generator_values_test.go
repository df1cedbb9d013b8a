package integration

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// largeSet has too many members for Redis to keep it in a list.
const largeSet = "large"

var (
	// valueNames mostly hold a string, a counter, a hash, a sorted set, and one whose scores are equal.
	valueNames = []string{"a", "n", "h", "z", "l"}
	usualTypes = map[string]string{"a": "string", "n": "string", "h": "hash", "z": "zset", "l": "zset", largeSet: "zset"}
	allNames   = slices.Concat(valueNames, streamNames, []string{largeSet})
	valueJunk  = []string{
		"", "x", "0", "1", "2", "-1", "-2", "007", "+5", "1.5", " 1", "1e3", "0x1f", "1_0", "inf", "-inf", "nan", "1e400", "1e-400", "-", "+", "(", "(1", "[a",
		"9223372036854775807", "-9223372036854775808", "9223372036854775808", "NX", "XX", "GT", "LT", "CH", "INCR", "GET", "EX", "PXAT", "KEEPTTL", "PERSIST",
		"IFEQ", "REV", "BYSCORE", "BYLEX", "LIMIT", "WITHSCORES", "WITHVALUES", "COUNT", "MIN", "MATCH", "NOVALUES", "FIELDS",
	}
)

// valueStep is step for strings, hashes and sorted sets.
func (g *generator) valueStep() {
	switch n := g.IntN(100); {
	case n < 4:
		var commands [][]string
		for range g.IntN(6) {
			if args := g.valueCommand(); g.comparableOnValues(args, true) {
				commands = append(commands, args)
			}
		}
		if g.IntN(2) == 0 {
			g.c.both("WATCH", g.pick(valueNames...), g.pick(valueNames...))
			g.sendOnValues(g.valueCommand())
		}
		g.c.transaction(commands)
		g.removeStrays()
	case n < 8:
		g.c.both(strings.Fields(g.onLargeSet())...)
	default:
		g.sendOnValues(g.valueCommand())
	}
	if key := g.pick(allNames...); g.IntN(3) == 0 && !has([]string{"none", cmp.Or(usualTypes[key], "stream")}, g.c.redis.Do("TYPE", key).Text) {
		g.c.both("DEL", key) // so that most commands find their type
	}
}

func (g *generator) sendOnValues(args []string) {
	switch name := strings.ToUpper(args[0]); {
	case !g.comparableOnValues(args, false):
	case strings.HasPrefix(name, "BZ") && (!has(args, "0.001") || g.IntN(10) > 0 && g.c.redis.Do("EXISTS", "z").Text == "0"):
		g.c.transaction([][]string{args}) // where it does not wait
	default:
		g.c.both(args...)
	}
	g.removeStrays()
}

// removeStrays deletes the keys that mistakes in commands have made. The scan also makes Redis remove any key that was
// stored with an expiry in the past, which it would otherwise count in DBSIZE.
func (g *generator) removeStrays() {
	for _, key := range g.c.redis.Do("SCAN", "0", "COUNT", "1000").Items[1].Items {
		if !has(allNames, key.Text) {
			g.c.both("DEL", key.Text)
		}
	}
}

func (g *generator) valueCommand() []string {
	return g.spoiledWith(valueJunk, []func() string{g.onString, g.onString, g.onHash, g.onHash, g.onSortedSet, g.onSortedSet, g.onRange, g.onKey}[g.IntN(8)]())
}

// comparableOnValues is comparable for the commands on values. queued says that earlier commands have yet to run.
func (g *generator) comparableOnValues(args []string, queued bool) bool {
	name := strings.ToUpper(args[0])
	for i := 1; i < len(args); i++ {
		n, _ := strconv.ParseInt(args[i], 10, 64)
		relative := args[i-1] == "EX" || args[i-1] == "PX" || i == 2 && (name == "SETEX" || name == "PSETEX")
		switch {
		case relative && n > 0 && n != longIdle && n != math.MaxInt64,
			i == 2 && name == "SETRANGE" && n > 100, // the limits differ
			i == 2 && strings.HasSuffix(name, "SCAN") && strings.Trim(args[i], "0") != "",
			i == 2 && strings.Contains(name, "RAND") && n == -math.MaxInt64:
			return false
		}
	}
	if len(args) > 1 && (strings.Contains(name, "LEX") && name != "DELEX" || has(args, "BYLEX")) {
		// A range by name is defined only among equal scores.
		first := g.c.redis.Do("ZRANGE", args[1], "0", "0")
		if queued || len(first.Items) == 0 {
			return !queued
		}
		score := g.c.redis.Do("ZSCORE", args[1], first.Items[0].Text).Text
		return g.c.redis.Do("ZCOUNT", args[1], score, score).Text == g.c.redis.Do("ZCARD", args[1]).Text
	}
	return g.comparable(args) && (!queued || name != "DBSIZE")
}

// valueKey returns the usual key, and now and then one of another type.
func (g *generator) valueKey(usual ...string) string {
	switch n := g.IntN(300); {
	case n == 0:
		return g.pick(streamNames...)
	case n < 15:
		return g.pick(valueNames...)
	}
	return g.pick(usual...)
}

func (g *generator) text() string {
	return g.pick("v", "w", "hello", "10", "-3", "2.5", "9223372036854775806")
}
func (g *generator) element() string { return g.pick("a", "b", "c", "d", "e", "f", "ab", "1") }
func (g *generator) index() string   { return strconv.Itoa(g.IntN(14) - 7) }

func (g *generator) float() string {
	return g.pick(g.index(), g.index(), "0.1", "-2.5", "1e17", "1798752000123", "3.0e-7", fmt.Sprintf("%de%d", g.IntN(2000)-1000, g.IntN(40)-20))
}

func (g *generator) score() string {
	return g.pick(g.index(), g.index(), g.float(), g.pick("inf", "-inf", "0.5"))
}

func (g *generator) several(item func() string) (list string) {
	for range 1 + g.IntN(4) {
		list += " " + item()
	}
	return list
}

func (g *generator) expiry(others ...string) string {
	return g.pick(append(others, "", "", "", "EX "+strconv.Itoa(longIdle), "PX "+strconv.Itoa(longIdle), "PXAT 1",
		"PXAT "+strconv.Itoa(future+g.IntN(3)), "EXAT "+strconv.Itoa(future/1000))...)
}

func (g *generator) onString() string {
	key, counter := g.valueKey("a"), g.valueKey("n")
	const digestOfV = "F7042be43fb80714"
	compare := g.pick("IFEQ "+g.text(), "IFNE "+g.text(), "IFDEQ "+digestOfV, "IFDNE "+digestOfV)
	pair := func() string { return words(g.valueKey("a", "n"), g.text()) }
	return g.pick(
		words("SET", key, g.text(), g.pick("", "", "NX", "XX", compare), g.maybe(3, "GET"), g.expiry("KEEPTTL")),
		words("SET", g.valueKey("a", "n"), g.text(), g.expiry("KEEPTTL"), g.pick("", "NX", "XX", compare)),
		words(g.pick("SETNX", "GETSET", "APPEND"), key, g.text()),
		words(g.pick("SETEX", "PSETEX"), key, strconv.Itoa(longIdle), g.text()),
		words(g.pick("MSET", "MSETNX"), g.several(pair)),
		words("MSETEX 2", pair(), pair(), g.pick("", "NX", "XX"), g.expiry("KEEPTTL")),
		words(g.pick("GET", "GETDEL", "STRLEN", "DIGEST"), key),
		words("GETEX", key, g.expiry("PERSIST")),
		words("DELEX", key, compare),
		words("MGET", g.several(func() string { return g.pick(valueNames...) })),
		words(g.pick("GETRANGE", "SUBSTR"), key, g.index(), g.index()),
		words("SETRANGE", key, g.number(9), g.text()),
		words(g.pick("INCR", "DECR"), counter),
		words(g.pick("INCRBY", "DECRBY"), counter, g.index()),
		words("INCRBYFLOAT", counter, g.float()),
		words("INCREX", counter, g.pick("", "BYINT "+g.index(), "BYFLOAT "+g.float()), g.maybe(2, "SATURATE"), g.maybe(3, "LBOUND", g.index()),
			g.maybe(3, "UBOUND", g.index()), g.expiry("PERSIST"), g.maybe(5, "ENX")),
	)
}

func (g *generator) onHash() string {
	key, field := g.valueKey("h"), g.element()
	return g.pick(
		words(g.pick("HSET", "HSET", "HMSET"), key, g.several(func() string { return words(g.element(), g.text()) })),
		words("HSETNX", key, field, g.text()),
		words(g.pick("HGET", "HEXISTS", "HSTRLEN"), key, field),
		words(g.pick("HMGET", "HDEL"), key, g.several(g.element)),
		words(g.pick("HGETALL", "HKEYS", "HVALS", "HLEN"), key),
		words("HGETDEL", key, "FIELDS 2", field, g.element()),
		words("HINCRBY", key, field, g.index()),
		words("HINCRBYFLOAT", key, field, g.float()),
		words("HRANDFIELD", key, g.pick("", g.index(), g.index()+" WITHVALUES")),
		words("HSCAN", key, "0", g.maybe(2, "MATCH a*"), g.maybe(2, "COUNT 2"), g.maybe(3, "NOVALUES")),
	)
}

func (g *generator) onSortedSet() string {
	key, member, end := g.valueKey("z"), g.element(), g.pick("MIN", "MAX")
	flags := words(g.pick("", "", "NX", "XX"), g.pick("", "", "", "GT", "LT"), g.maybe(3, "CH"))
	members := g.several(func() string { return words(g.score(), g.element()) })
	return g.pick(
		words("ZADD", key, members),
		words("ZADD", key, flags, members),
		words("ZADD", key, flags, "INCR", g.score(), member),
		words("ZADD l", g.several(func() string { return "0 " + g.element() })),
		words("ZINCRBY", key, g.score(), member),
		words(g.pick("ZREM", "ZMSCORE"), key, g.several(g.element)),
		g.pick(words("ZCARD", key), words("ZSCORE", key, member), words("ZSCAN", key, "0", g.maybe(2, "MATCH [a-c]*"))),
		words(g.pick("ZRANK", "ZREVRANK"), key, member, g.maybe(2, "WITHSCORE")),
		words("ZRANDMEMBER", key, g.pick("", g.index(), g.index()+" WITHSCORES")),
		g.pick(words("ZPOP"+end, key, g.maybe(2, g.number(4))), words("BZPOP"+end, key, g.maybe(2, "l"), "0.001")),
		words(g.pick("ZMPOP", "BZMPOP 0.001"), g.pick("1 "+key, "2 none "+key), end, g.count()),
	)
}

func (g *generator) onRange() string {
	key, withScores, limit := g.valueKey("z"), g.maybe(2, "WITHSCORES"), g.maybe(3, "LIMIT", strconv.Itoa(g.IntN(4)-1), strconv.Itoa(g.IntN(5)-1))
	ranks := words(key, g.index(), g.index())
	scores := words(key, g.maybe(3, "(")+g.score(), g.maybe(3, "(")+g.score())
	name := func() string { return g.pick("-", "+", "["+g.element(), "("+g.element()) }
	names := words(g.valueKey("l"), name(), name())
	return g.pick(
		words("ZRANGE", g.pick(ranks, words(scores, "BYSCORE", limit)), g.maybe(2, "REV"), withScores),
		words("ZRANGE", names, "BYLEX", g.maybe(2, "REV"), limit),
		words("ZREVRANGE", ranks, withScores),
		words(g.pick("ZRANGEBYSCORE", "ZREVRANGEBYSCORE"), scores, limit, withScores),
		words(g.pick("ZRANGEBYLEX", "ZREVRANGEBYLEX"), names, limit),
		g.pick("ZCOUNT "+scores, "ZLEXCOUNT "+names),
		g.pick("ZREMRANGEBYRANK "+ranks, "ZREMRANGEBYSCORE "+scores, "ZREMRANGEBYLEX "+names),
	)
}

func (g *generator) onLargeSet() string {
	member := func() string { return "m" + g.number(2000) }
	var members []string
	for range 100 {
		members = append(members, g.number(500), member())
	}
	return g.pick(
		words("ZADD", largeSet, words(members...)),
		words("ZREM", largeSet, g.several(member)),
		words("ZREVRANK", largeSet, member(), "WITHSCORE"),
		words("ZRANGE", largeSet, g.number(500), g.number(500), "BYSCORE", g.maybe(2, "REV"), "LIMIT", g.number(100), g.number(400)),
		words("ZREMRANGEBYSCORE", largeSet, g.number(500), g.number(150)),
		words(g.pick("ZPOPMIN", "ZPOPMAX"), largeSet, g.number(30)),
	)
}

func (g *generator) onKey() string {
	key := g.valueKey(valueNames...)
	return g.pick(
		words(g.pick("TYPE", "EXISTS", "TTL", "PTTL", "EXPIRETIME", "PERSIST"), key),
		words(g.pick("DEL", "UNLINK", "DELEX"), key),
		words(g.pick("RENAME", "RENAMENX"), key, g.valueKey(valueNames...)),
		words("PEXPIREAT", key, g.pick("1", strconv.Itoa(future+g.IntN(3))), g.pick("", "NX", "XX", "GT", "LT")),
		words(g.pick("XLEN", "XINFO GROUPS"), key),
		g.pick("DBSIZE", "KEYS [a-n]", cmp.Or(g.maybe(50, "FLUSHALL"), "DBSIZE")),
	)
}

// compareValues compares all that values hold.
func (c *comparison) compareValues() {
	for _, key := range allNames {
		switch c.both("TYPE", key).Text {
		case "string":
			c.both("GET", key)
		case "hash":
			c.both("HGETALL", key)
		case "zset":
			c.both("ZRANGE", key, "0", "-1", "WITHSCORES")
		}
		c.both("PEXPIRETIME", key)
	}
	for _, typ := range []string{"stream", "string", "hash", "zset"} {
		c.both("SCAN", "0", "COUNT", "1000", "TYPE", typ)
	}
}

// blurValues is blur for the commands on values.
func blurValues(args []string, reply *resptest.Value) {
	switch name := strings.ToUpper(args[0]); name {
	case "SCAN":
		slices.SortFunc(reply.Items[1].Items, func(a, b resptest.Value) int { return cmp.Compare(a.Text, b.Text) })
	case "HRANDFIELD", "ZRANDMEMBER":
		walk(reply, func(v *resptest.Value) {
			if v.Kind != '-' && !v.Null {
				v.Text = "any"
			}
		})
	case "PEXPIRETIME", "EXPIRETIME":
		if n, _ := strconv.ParseInt(reply.Text, 10, 64); n > 0 && (n < future/1000 || n < future && name[0] == 'P') {
			reply.Text = "counted from now"
		}
	}
}
