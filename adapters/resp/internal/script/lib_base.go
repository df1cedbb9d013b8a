package script

import (
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

func baseFunctions() functions {
	nextPair, nextItem := native(baseNext), native(baseNextItem)
	return functions{
		"assert": baseAssert, "error": baseError, "pcall": basePcall, "xpcall": baseXpcall, "loadstring": baseLoadString,
		"next": baseNext, "select": baseSelect, "unpack": baseUnpack, "tonumber": baseToNumber, "tostring": baseToString,
		"setmetatable": baseSetMetatable, "rawset": baseRawSet,

		"getmetatable":   func(t thread) int { return t.result(t.GetMetatable(t.anyArg(1))) },
		"rawget":         func(t thread) int { return t.result(rawGet(t.tableArg(1), t.anyArg(2))) },
		"rawequal":       func(t thread) int { return t.result(lua.LBool(t.anyArg(1) == t.anyArg(2))) },
		"type":           func(t thread) int { return t.string(t.anyArg(1).Type().String()) },
		"pairs":          func(t thread) int { return t.result(nextPair, t.tableArg(1), lua.LNil) },
		"ipairs":         func(t thread) int { return t.result(nextItem, t.tableArg(1), lua.LNumber(0)) },
		"collectgarbage": baseCollectGarbage,
	}
}

func baseAssert(t thread) int {
	if lua.LVIsFalse(t.anyArg(1)) {
		t.fail("%s", t.optionalString(2, "assertion failed!"))
	}
	return t.GetTop()
}

func baseError(t thread) int {
	if message, ok := toString(t.Get(1)); ok && t.optionalInt(2, 1) > 0 {
		return t.raise(lua.LString(t.where(t.optionalInt(2, 1)) + message))
	}
	return t.raise(t.Get(1))
}

// try calls the first of the thread's values with the others. It replaces them with true and the results, or empties the
// thread and returns the error.
func (t thread) try() (raised lua.LValue) {
	inner := t.m.newThread()
	t.XMoveTo(inner.LState, t.GetTop())
	if raised = inner.protect(); raised == nil {
		t.Push(lua.LTrue)
		inner.XMoveTo(t.LState, inner.GetTop())
	}
	inner.release()
	return raised
}

// basePcall returns the text of an error from redis.call, as Redis's pcall does.
func basePcall(t thread) int {
	t.anyArg(1)
	raised := t.try()
	if raised == nil {
		return t.GetTop()
	}
	if table, ok := raised.(*lua.LTable); ok && lua.LVCanConvToString(table.RawGetString("err")) {
		raised = table.RawGetString("err")
	}
	return t.result(lua.LFalse, raised)
}

func baseXpcall(t thread) int {
	handler := t.anyArg(2)
	t.SetTop(1)
	raised := t.try()
	if raised == nil {
		return t.GetTop()
	}
	if t.result(handler, raised); t.try() != nil {
		return t.result(lua.LFalse, lua.LString("error in error handling"))
	}
	return t.result(lua.LFalse, t.Get(2))
}

// baseLoadString compiles while the script holds the shard, so it takes only short texts.
func baseLoadString(t thread) int {
	source := t.stringArg(1)
	if len(source) > smallSource {
		return t.result(lua.LNil, lua.LString("loadstring takes at most "+strconv.Itoa(smallSource>>10)+" KiB"))
	}
	proto, size, err := compileChunk(source, "loadstring")
	if t.m.allocate(size); err != nil {
		t.m.allocate(len(err.Error()))
		return t.result(lua.LNil, lua.LString(err.Error()))
	}
	return t.result(&lua.LFunction{Env: t.m.env, Proto: proto})
}

func baseNext(t thread) int {
	key, value := next(t.tableArg(1), t.Get(2))
	if key == lua.LNil {
		return t.result(lua.LNil)
	}
	return t.result(key, value)
}

func baseNextItem(t thread) int {
	i := t.intArg(2) + 1
	if value := item(t.tableArg(1), i); value != lua.LNil {
		return t.result(lua.LNumber(i), value)
	}
	return 0
}

func baseSelect(t thread) int {
	count := t.GetTop() - 1
	if t.Get(1) == lua.LString("#") {
		return t.number(count)
	}
	first := t.intArg(1)
	if first < 0 {
		first += count + 1
	}
	if first < 1 {
		t.badArg(1, "index out of range")
	}
	return max(count-first+1, 0)
}

func baseUnpack(t thread) int {
	table := t.tableArg(1)
	first, last := t.optionalInt(2, 1), t.optionalInt(3, length(table))
	if last-first >= maxResults {
		t.fail("too many results to unpack")
	}
	for i := first; i <= last; i++ {
		t.Push(item(table, i))
	}
	return max(last-first+1, 0)
}

func baseToNumber(t thread) int {
	base := t.optionalInt(2, 10)
	if base < 2 || base > 36 {
		t.badArg(2, "base out of range")
	} else if base == 10 {
		if n, ok := toNumber(t.anyArg(1)); ok {
			return t.result(lua.LNumber(n))
		}
		return t.result(lua.LNil)
	}
	digits := strings.Trim(t.stringArg(1), spaces)
	if base == 16 {
		digits = strings.TrimPrefix(strings.TrimPrefix(digits, "0x"), "0X")
	}
	if n, err := strconv.ParseUint(digits, base, 64); err == nil {
		return t.result(lua.LNumber(n))
	}
	return t.result(lua.LNil)
}

func baseToString(t thread) int {
	if method := t.GetMetaField(t.anyArg(1), "__tostring"); method != lua.LNil {
		return t.result(t.apply(method, t.Get(1)))
	}
	return t.string(describe(t.Get(1)))
}

func baseSetMetatable(t thread) int {
	table, metatable := t.writableArg(1), t.Get(2)
	if t.GetTop() < 2 || metatable != lua.LNil && metatable.Type() != lua.LTTable {
		t.badArg(2, "nil or table expected")
	} else if t.GetMetaField(table, "__metatable") != lua.LNil {
		t.fail("cannot change a protected metatable")
	}
	table.Metatable = metatable
	return t.result(table)
}

func baseRawSet(t thread) int {
	t.rawSet(t.writableArg(1), t.anyArg(2), t.anyArg(3))
	return t.result(t.Get(1))
}

// baseCollectGarbage collects nothing, because the collector is the whole broker's.
func baseCollectGarbage(t thread) int {
	if t.optionalString(1, "") == "count" {
		return t.result(lua.LNumber(t.m.allocated) / 1024)
	}
	return t.number(0)
}
