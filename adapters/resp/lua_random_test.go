package resp_test

import (
	"flag"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

var luaPrograms = flag.Int("lua.programs", 60, "how many random Lua programs to compare with Redis")

// luaGrammar has the choices for each <name>. The first choice of each leads to no deeper nesting of the same name.
var luaGrammar = map[string][]string{
	"program": {`local a, b, s, u, t, l = 1, 2, 'ab', '', {}, {1, 2, 3} local function f(x, y) <statement> return <n>, x end
		local function count(t) local n = 0 for k, v in pairs(t) do n = n + 1 end return n end
		<call> <statement> <statement> <call> <statement> <statement> <statement>
		return {tostring(a), tostring(b), s, u, l, count(t), t[1], t[2], t[3], t[4], t[1000], t.x}`},
	"call": {"a, b = f(<n>, <n>)", "do local v = f(<n>) t[<key>] = v end", "l = {<n>, f(<n>, <n>)} l[#l] = 0", "u = select('#', f(<n>)) .. ''"},
	"statement": {
		"<variable> = <n>", "<variable>, <variable> = <n>, <n>", "s, u = (<s>):sub(1, 20), (<s>):sub(-20)", "t[<key>] = <n>", "t[<key>] = nil",
		"t[<key>], <variable>, t.x = <n>, <n>, <n>", "t = {<n>, x = <n>, [1000] = <n>, <n>}", "table.insert(l, <n>)", "table.insert(l, 1, <n>)",
		"a = table.remove(l, 1) or 0", "table.sort(l)", "if <condition> then <statement> elseif <condition> then <statement> else <statement> end",
		"for i = 1, 3 do local b = i <statement> if <condition> then break end end", "do local a, c = <n>, <n> <statement> b = a + c end",
		"for _, v in ipairs({unpack(l, 1, math.min(#l, 3))}) do a = v <statement> end", "pcall(function() <statement> assert(<condition>) <statement> end)",
		"do (function(b) <statement> a = b end)(<n>) end", "coroutine.wrap(function() <statement> coroutine.yield() <statement> end)()",
	},
	"variable": {"a", "b"},
	"key":      {"1", "2", "3", "4", "1000", "'x'", "a % 5"},
	"n": {
		"<variable>", "3", "7", "(<n> + <n>) % 100", "(<n> * <n>) % 97", "(<n> - <n>)", "#l", "#(<s>)", "(t[<key>] or 0)", "(<condition> and <n> or <n>)",
		"math.max(<n>, <n>)", "(('1' .. <n> % 10) + 0)",
	},
	"condition": {"a < b", "<n> <= <n>", "<n> == <n>", "t[<key>]", "not (<condition>)", "(<condition> or <condition>)", "(<condition> and <condition>)", "(<s>):find(<pattern>)"},
	"s": {
		"s", "u", "'a1 b(2)c'", "'aab-ba'", "<s> .. <n> % 10 .. <s>", "((<s>):gsub(<pattern>, '[%1]'))", "table.concat({(<s>):match(<pattern>)}, ',')",
		"(<s>):sub(<n> % 5 - 2, <n> % 9 - 4)", "cjson.decode(cjson.encode({<s>}))[1]", "('%3d%-4s'):format(<n>, <s>)",
	},
	"pattern": {"'<piece>'", "'<piece><piece>'", "'^<piece><piece>'", "'<piece>(<piece>)<piece>'", "'(<piece>)<piece>$'"},
	"piece":   {"<class>", "<class>*", "<class>+", "<class>-", "<class>?", "%b()", "%f[%a]"},
	"class":   {"a", "b", ".", "%d", "%A", "[a-b1]", "[^a%s]", "%-"},
}

var luaSymbol = regexp.MustCompile(`<[a-z]+>`)

func randomLua(r *rand.Rand, symbol string, depth int) string {
	choices := luaGrammar[strings.Trim(symbol, "<>")]
	choice := choices[r.IntN(len(choices))]
	if depth > 4 && strings.Contains(choice, symbol) || depth > 7 {
		choice = choices[0]
	}
	return luaSymbol.ReplaceAllStringFunc(choice, func(symbol string) string { return randomLua(r, symbol, depth+1) })
}

func TestRandomLuaIsAsInRedis(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	inBothVersions(t, func(c twins) {
		for i := 0; i < *luaPrograms/2 && !c.t.Failed(); i++ {
			source := randomLua(r, "<program>", 0)
			if reply := c.same("EVAL", source, "0"); reply.Kind == '-' {
				c.t.Errorf("%s\n%s", source, reply)
			}
		}
	})
}
