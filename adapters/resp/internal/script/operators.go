package script

import (
	"math"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// operators has the functions that rewritten code calls.
var operators map[string]*lua.LFunction

func init() { // loadstring compiles, so an initializer would refer to itself
	operators = map[string]*lua.LFunction{
		"get":     native(func(t thread) int { return t.result(t.index(t.Get(1), t.Get(2))) }),
		"set":     native(assign),
		"length":  native(lengthOperator),
		"concat":  native(concatOperator),
		"table":   native(construct),
		"closure": native(countClosure),
		"number":  native(loopNumber),
		"modulo":  native(stringArithmetic()["__mod"]),
	}
}

// maxChain is how many metatables an __index or __newindex may lead through.
const maxChain = 100

// index is object[key].
func (t thread) index(object, key lua.LValue) lua.LValue {
	for range maxChain {
		table, isTable := object.(*lua.LTable)
		if isTable {
			if v := rawGet(table, key); v != lua.LNil {
				return v
			}
		}
		switch handler := t.GetMetaField(object, "__index"); {
		case handler == lua.LNil && isTable:
			return lua.LNil
		case handler == lua.LNil:
			t.fail("attempt to index a %s value", object.Type())
		case handler.Type() == lua.LTFunction:
			return t.apply(handler, object, key)
		default:
			object = handler
		}
		t.m.checkTime()
	}
	t.fail("loop in gettable")
	return nil
}

// assign is object[key] = value.
func assign(t thread) int {
	object, key, value := t.Get(1), t.Get(2), t.Get(3)
	for range maxChain {
		table, isTable := object.(*lua.LTable)
		switch handler := t.GetMetaField(object, "__newindex"); {
		case isTable && (handler == lua.LNil || rawGet(table, key) != lua.LNil):
			if t.m.readOnly[table] {
				t.fail(readOnlyMessage)
			}
			t.rawSet(table, key, value)
			return 0
		case handler == lua.LNil:
			t.fail("attempt to index a %s value", object.Type())
		case handler.Type() == lua.LTFunction:
			t.apply(handler, object, key, value)
			return 0
		default:
			object = handler
		}
		t.m.checkTime()
	}
	return t.fail("loop in settable")
}

func lengthOperator(t thread) int {
	switch v := t.Get(1).(type) {
	case lua.LString:
		return t.number(len(v))
	case *lua.LTable:
		return t.number(length(v))
	default:
		return t.fail("attempt to get length of a %s value", v.Type())
	}
}

// concatOperator joins its arguments from right to left, as Lua does.
func concatOperator(t thread) int {
	var room [8]string
	for top := t.GetTop(); top > 1; top = t.GetTop() {
		parts, size := room[:0], 0
		for i := top; i > 0; i-- {
			part, ok := toString(t.Get(i))
			if !ok {
				break
			}
			parts, size = append(parts, part), size+len(part)
		}
		var joined lua.LValue
		if len(parts) < 2 {
			joined = t.binaryMetamethod("__concat", t.Get(top-1), t.Get(top))
		} else {
			t.m.allocate(size)
			slices.Reverse(parts)
			joined = lua.LString(strings.Join(parts, ""))
		}
		t.Pop(max(len(parts), 2))
		t.Push(joined)
	}
	return 1
}

// binaryMetamethod applies the metamethod of an operand that is not a string, or fails.
func (t thread) binaryMetamethod(event string, a, b lua.LValue) lua.LValue {
	for _, operand := range []lua.LValue{a, b} {
		if handler := t.GetMetaField(operand, event); handler != lua.LNil && operand.Type() != lua.LTString {
			return t.apply(handler, a, b)
		}
	}
	action, firstFits := "concatenate", lua.LVCanConvToString(a)
	if event != "__concat" {
		action = "perform arithmetic on"
		_, firstFits = toNumber(a)
	}
	if firstFits {
		a = b
	}
	t.fail("attempt to %s a %s value", action, a.Type())
	return nil
}

// stringArithmetic returns the metamethods of strings. Without them, gopher-lua would read "010" as octal.
func stringArithmetic() functions {
	methods := functions{}
	for event, operation := range map[string]func(a, b float64) float64{
		"__add": func(a, b float64) float64 { return a + b },
		"__sub": func(a, b float64) float64 { return a - b },
		"__mul": func(a, b float64) float64 { return a * b },
		"__div": func(a, b float64) float64 { return a / b },
		"__mod": func(a, b float64) float64 { return a - float64(math.Floor(a/b)*b) },
		"__unm": func(a, _ float64) float64 { return -a },
		"__pow": math.Pow,
	} {
		methods[event] = func(t thread) int {
			a, aOK := toNumber(t.Get(1))
			if b, bOK := toNumber(t.Get(-1)); aOK && bOK {
				return t.result(lua.LNumber(operation(a, b)))
			}
			return t.result(t.binaryMetamethod(event, t.Get(1), t.Get(-1)))
		}
	}
	return methods
}

// construct makes a table from a layout and a list of values. See rewriter.constructor.
func construct(t thread) int {
	layout, values := t.Get(1).String(), t.Get(2).(*lua.LTable)
	count := max(values.Len(), len(layout)+strings.Count(layout, string(layoutKeyed))) // Len leaves out nils at the end
	table, items := t.m.newTable(count-2*strings.Count(layout, string(layoutKeyed))), 0
	for i, field := 1, 0; i <= count; i, field = i+1, field+1 {
		switch {
		case field >= len(layout) || layout[field] == layoutItem:
			if items++; items <= table.Len() {
				setSlot(table, items, values.RawGetInt(i))
			} else {
				t.m.push(table, values.RawGetInt(i))
			}
		case layout[field] == layoutKeyed:
			t.rawSet(table, values.RawGetInt(i), values.RawGetInt(i+1))
			i++
		}
	}
	return t.result(table)
}

func countClosure(t thread) int {
	t.m.allocate(closureCost * (1 + len(t.Get(1).(*lua.LFunction).Upvalues)))
	return 1
}

// loopNumber converts a bound of a numeric for. The loop itself refuses what is not a number.
func loopNumber(t thread) int {
	if n, ok := toNumber(t.Get(1)); ok {
		t.Push(lua.LNumber(n))
	}
	return 1
}
