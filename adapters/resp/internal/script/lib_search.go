package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// search is string.find if positions is set, and otherwise string.match.
func (t thread) search(positions bool) int {
	s, pattern := t.stringArg(1), t.stringArg(2)
	from := min(max(absolute(s, t.optionalInt(3, 1))-1, 0), len(s))
	if positions && (lua.LVAsBool(t.Get(4)) || !strings.ContainsAny(pattern, "^$*+?.([%-")) {
		if start := t.m.findPlain(s, pattern, from); start >= 0 {
			return t.number(start+1) + t.number(start+len(pattern))
		}
		return t.result(lua.LNil)
	}
	p := newMatcher(t, s, pattern)
	switch {
	case !p.find(from):
		return t.result(lua.LNil)
	case !positions:
		return p.pushCaptures()
	case len(p.captures) == 0:
		return t.number(p.start+1) + t.number(p.end)
	}
	return t.number(p.start+1) + t.number(p.end) + p.pushCaptures()
}

// findPlain returns the offset of part in s, or -1. Only the search for a short prefix is sure to take linear time.
func (m *Machine) findPlain(s, part string, from int) int {
	for prefix := part[:min(len(part), 32)]; ; from++ {
		m.checkTime()
		skipped := strings.Index(s[from:], prefix)
		if skipped < 0 {
			return -1
		} else if from += skipped; strings.HasPrefix(s[from:], part) {
			return from
		}
	}
}

func stringGmatch(t thread) int {
	s, pattern, from := t.stringArg(1), t.stringArg(2), 0
	t.m.allocate(4 * closureCost)
	return t.result(native(func(t thread) int {
		p := matcher{thread: t, subject: s, pattern: pattern} // here ^ is not an anchor
		if !p.find(from) {
			return 0
		}
		from = max(p.end, p.start+1)
		return p.pushCaptures()
	}))
}

func stringGsub(t thread) int {
	s, replacement := t.stringArg(1), t.Get(3)
	if kind := replacement.Type(); !lua.LVCanConvToString(replacement) && kind != lua.LTTable && kind != lua.LTFunction {
		t.badArg(3, "string/function/table expected")
	}
	p, out, most := newMatcher(t, s, t.stringArg(2)), builder{m: t.m}, t.optionalInt(4, len(s)+1)
	if p.anchored {
		most = min(most, 1)
	}
	count, copied := 0, 0
	for from := 0; count < most && p.find(from); count++ {
		out.add(s[copied:p.start])
		p.replace(&out, replacement)
		copied, from = p.end, max(p.end, p.start+1)
	}
	if count > 0 {
		out.add(s[copied:])
		s = out.String()
	}
	return t.string(s) + t.number(count)
}

// replace adds what gsub puts in place of the present match.
func (p *matcher) replace(out *builder, replacement lua.LValue) {
	var value lua.LValue
	switch replacement.Type() {
	case lua.LTTable:
		value = p.index(replacement, p.capture(0))
	case lua.LTFunction:
		p.Push(replacement)
		p.Call(p.pushCaptures(), 1)
		value = p.Get(-1)
		p.Pop(1)
	default:
		p.expand(out, describe(replacement))
		return
	}
	if s, ok := toString(value); ok {
		out.add(s)
	} else if lua.LVIsFalse(value) {
		out.add(p.whole())
	} else {
		p.fail("invalid replacement value (a %s)", value.Type())
	}
}

// expand adds a template, with captures in place of %0 to %9.
func (p *matcher) expand(out *builder, template string) {
	for {
		plain, rest, found := strings.Cut(template, "%")
		switch out.add(plain); {
		case !found:
			return
		case rest == "":
			rest = "\x00" // Lua 5.1 reads the terminator of the C string
			out.add(rest)
		case rest[0] == '0':
			out.add(p.whole())
		case isDigit(rest[0]):
			out.add(describe(p.capture(int(rest[0] - '1'))))
		default:
			out.add(rest[:1])
		}
		template = rest[1:]
	}
}
