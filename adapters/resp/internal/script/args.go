package script

import (
	"errors"
	"math"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const spaces = " \t\n\v\f\r"

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// parseNumber reads a number as C's strtod does. All of the text must be the number.
func parseNumber(s string) (float64, bool) {
	if digits := strings.TrimLeft(s, "+-"); (strings.HasPrefix(digits, "0x") || strings.HasPrefix(digits, "0X")) && !strings.ContainsAny(s, "pP") {
		s += "p0"
	}
	n, err := strconv.ParseFloat(s, 64)
	return n, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.Contains(s, "_")
}

// toNumber converts a number, or a string that spells one.
func toNumber(v lua.LValue) (float64, bool) {
	switch v := v.(type) {
	case lua.LNumber:
		return float64(v), true
	case lua.LString:
		return parseNumber(strings.Trim(string(v), spaces))
	}
	return 0, false
}

// toInteger drops the fraction. A number that is out of range gives the least integer, as it does in Redis on x86.
func toInteger(n float64) int64 {
	if math.Abs(n) < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// formatNumber is C's %.*g.
func formatNumber(n float64, precision int) string {
	switch {
	case math.IsNaN(n) && math.Signbit(n):
		return "-nan"
	case math.IsNaN(n):
		return "nan"
	case math.IsInf(n, 1):
		return "inf"
	case math.IsInf(n, -1):
		return "-inf"
	}
	return strconv.FormatFloat(n, 'g', precision, 64)
}

// luaDigits is the precision with which Lua turns a number into a string.
const luaDigits = 14

// toString converts a string or a number.
func toString(v lua.LValue) (string, bool) {
	switch v := v.(type) {
	case lua.LString:
		return string(v), true
	case lua.LNumber:
		return formatNumber(float64(v), luaDigits), true
	}
	return "", false
}

// describe is tostring without metamethods.
func describe(v lua.LValue) string {
	if s, ok := toString(v); ok {
		return s
	} else if v == jsonNull {
		return "userdata: (nil)"
	}
	return v.String()
}

func (t thread) badArg(n int, problem string) int {
	frame, _ := t.GetStack(0)
	_, _ = t.GetInfo("n", frame, lua.LNil) // it fails only for unknown letters
	return t.fail("bad argument #%d to '%.128s' (%s)", n, frame.Name, problem)
}

func (t thread) wrongType(n int, want string) int {
	got := t.Get(n).Type().String()
	if n > t.GetTop() {
		got = "no value"
	}
	return t.badArg(n, want+" expected, got "+got)
}

func (t thread) anyArg(n int) lua.LValue {
	if n > t.GetTop() {
		t.badArg(n, "value expected")
	}
	return t.Get(n)
}

func (t thread) stringArg(n int) string {
	s, ok := toString(t.Get(n))
	if !ok {
		t.wrongType(n, "string")
	}
	return s
}

func (t thread) numberArg(n int) float64 {
	f, ok := toNumber(t.Get(n))
	if !ok {
		t.wrongType(n, "number")
	}
	return f
}

// intArg keeps its result small enough that sums of positions cannot overflow.
func (t thread) intArg(n int) int {
	return int(max(min(toInteger(t.numberArg(n)), math.MaxInt/4), math.MinInt/4))
}

func (t thread) optionalInt(n, otherwise int) int {
	if t.Get(n) == lua.LNil {
		return otherwise
	}
	return t.intArg(n)
}

func (t thread) optionalString(n int, otherwise string) string {
	if t.Get(n) == lua.LNil {
		return otherwise
	}
	return t.stringArg(n)
}

func (t thread) tableArg(n int) *lua.LTable {
	table, ok := t.Get(n).(*lua.LTable)
	if !ok {
		t.wrongType(n, "table")
	}
	return table
}

func (t thread) writableArg(n int) *lua.LTable {
	table := t.tableArg(n)
	if t.m.readOnly[table] {
		t.raise(lua.LString(readOnlyMessage))
	}
	return table
}

func (t thread) functionArg(n int) lua.LValue {
	if t.Get(n).Type() != lua.LTFunction {
		t.wrongType(n, "function")
	}
	return t.Get(n)
}
