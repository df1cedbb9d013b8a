package script

import (
	"fmt"
	"math"

	lua "github.com/yuin/gopher-lua"
)

// maxJSONDepth is cjson's limit on nesting.
const maxJSONDepth = 1000

// arrayMark is the field of a metatable that makes cjson encode an empty table as an array.
const arrayMark = "__is_cjson_array"

// jsonNull is cjson.null. Scripts cannot change it.
var jsonNull lua.LValue = &lua.LUserData{Metatable: lua.LNil}

// jsonSettings last for one run of a script.
type jsonSettings struct {
	digits     int
	markArrays bool
	// An array is too sparse if its greatest index is over both sparseSafe and sparseRatio times its items.
	sparseRatio, sparseSafe int
	sparseAsObject          bool
}

var defaultJSON = jsonSettings{digits: luaDigits, sparseRatio: 2, sparseSafe: 10}

func jsonFunctions() functions {
	return functions{
		"encode": jsonEncode, "decode": jsonDecode,

		"decode_array_with_array_mt": func(t thread) int { return t.switchSetting(&t.m.json.markArrays) },
		"encode_number_precision":    func(t thread) int { return t.intSetting(1, &t.m.json.digits, 1, luaDigits) },
		"encode_sparse_array": func(t thread) int {
			s := &t.m.json
			t.SetTop(3)
			return t.switchSetting(&s.sparseAsObject) + t.intSetting(2, &s.sparseRatio, 0, math.MaxInt32) + t.intSetting(3, &s.sparseSafe, 0, math.MaxInt32)
		},
	}
}

// switchSetting changes a setting if the first argument is given, and pushes it.
func (t thread) switchSetting(setting *bool) int {
	if v := t.Get(1); v != lua.LNil {
		*setting = v != lua.LFalse && v != lua.LString("off")
	}
	return t.result(lua.LBool(*setting))
}

func (t thread) intSetting(arg int, setting *int, least, most int) int {
	n := t.optionalInt(arg, *setting)
	if n < least || n > most {
		t.badArg(arg, fmt.Sprintf("expected integer between %d and %d", least, most))
	}
	*setting = n
	return t.number(n)
}

var jsonEscapes = func() (escapes [256]string) {
	for b := range 0x20 {
		escapes[b] = fmt.Sprintf(`\u%04x`, b)
	}
	for letter, b := range jsonUnescapes {
		escapes[b[0]] = `\` + string(letter)
	}
	escapes[0x7f] = `\u007f`
	return escapes
}()

func jsonEncode(t thread) int {
	if t.GetTop() != 1 {
		t.badArg(1, "expected 1 argument")
	}
	out := builder{m: t.m}
	t.encodeValue(&out, t.Get(1), 1)
	return t.string(out.String())
}

func (t thread) encodeValue(out *builder, value lua.LValue, depth int) {
	switch v := value.(type) {
	case lua.LString:
		out.addQuoted(string(v), &jsonEscapes)
	case lua.LNumber:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			t.fail("Cannot serialise number: must not be NaN or Inf")
		}
		out.add(formatNumber(float64(v), t.m.json.digits))
	case lua.LBool:
		out.add(v.String())
	case *lua.LNilType, *lua.LUserData:
		out.add("null")
	case *lua.LTable:
		if depth > maxJSONDepth {
			t.fail("Cannot serialise, excessive nesting (%d)", depth)
		} else if size, ok := t.jsonArraySize(v); ok {
			t.encodeArray(out, v, size, depth)
		} else {
			t.encodeObject(out, v, depth)
		}
	default:
		t.fail("Cannot serialise %s: type not supported", v.Type())
	}
}

// jsonArraySize returns the greatest index of a table, if it is to be encoded as an array.
func (t thread) jsonArraySize(table *lua.LTable) (size int, ok bool) {
	if lua.LVAsBool(t.GetMetaField(table, arrayMark)) {
		return length(table), true
	}
	items := 0
	for key := range t.m.pairs(table) {
		n, _ := key.(lua.LNumber)
		if n < 1 || n > math.MaxInt32 || n != lua.LNumber(int(n)) {
			return 0, false
		}
		size, items = max(size, int(n)), items+1
	}
	s := t.m.json
	sparse := s.sparseRatio > 0 && size > items*s.sparseRatio && size > s.sparseSafe
	if sparse && !s.sparseAsObject {
		t.fail("Cannot serialise table: excessively sparse array")
	}
	return size, size > 0 && !sparse
}

func (t thread) encodeArray(out *builder, table *lua.LTable, size, depth int) {
	out.add("[")
	for i := 1; i <= size; i++ {
		if t.encodeValue(out, item(table, i), depth+1); i < size {
			out.add(",")
		}
	}
	out.add("]")
}

func (t thread) encodeObject(out *builder, table *lua.LTable, depth int) {
	out.add("{")
	separator := ""
	for key, value := range t.m.pairs(table) {
		name, ok := toString(key)
		if !ok {
			t.fail("Cannot serialise %s: table key must be a number or string", key.Type())
		}
		out.add(separator)
		out.addQuoted(name, &jsonEscapes)
		out.add(":")
		t.encodeValue(out, value, depth+1)
		separator = ","
	}
	out.add("}")
}
