package script

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	lua "github.com/yuin/gopher-lua"
)

// jsonDecoder reads JSON as cjson does. Unlike encoding/json, it keeps bytes that are not UTF-8, and it can be stopped.
type jsonDecoder struct {
	thread
	text   string
	offset int

	// The present token. Its kind is cjson's name for it, or says what is wrong with it.
	kind  string
	start int
	value lua.LValue // nil for punctuation

	arrays lua.LValue // the metatable of arrays
}

var (
	jsonPunctuation = [256]string{'{': "T_OBJ_BEGIN", '}': "T_OBJ_END", '[': "T_ARR_BEGIN", ']': "T_ARR_END", ',': "T_COMMA", ':': "T_COLON"}
	jsonUnescapes   = map[byte]string{'"': `"`, '\\': `\`, '/': "/", 'b': "\b", 'f': "\f", 'n': "\n", 'r': "\r", 't': "\t"}
	// jsonNumber has the forms of C's strtod, which cjson takes.
	jsonNumber = regexp.MustCompile(`(?i)^[-+]?(0x[0-9a-f]+|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)`)
)

// maxJSONNumber is the most bytes of a number.
const maxJSONNumber = 1024

func jsonDecode(t thread) int {
	if t.GetTop() != 1 {
		t.badArg(1, "expected 1 argument")
	}
	d := jsonDecoder{thread: t, text: t.stringArg(1), arrays: lua.LNil}
	if t.m.json.markArrays {
		d.arrays = t.m.record(arrayMark, lua.LTrue)
	}
	d.scan()
	value := d.parse(1)
	d.expect("T_END", "the end")
	return t.result(value)
}

// expect moves past the present token, which must be of that kind.
func (d *jsonDecoder) expect(kind, description string) {
	if d.kind != kind {
		d.fail("Expected %s but found %s at character %d", description, d.kind, d.start+1)
	}
	d.scan()
}

// parse reads the value that starts with the present token.
func (d *jsonDecoder) parse(depth int) lua.LValue {
	if value := d.value; value != nil {
		d.scan()
		return value
	}
	closing, description := "T_ARR_END", "comma or array end"
	isObject := d.kind == "T_OBJ_BEGIN"
	if isObject {
		closing, description = "T_OBJ_END", "comma or object end"
	} else if d.kind != "T_ARR_BEGIN" {
		d.expect("", "value")
	}
	if depth > maxJSONDepth {
		d.fail("Found too many nested data structures (%d) at character %d", depth, d.offset)
	}
	table := d.m.newTable(0)
	if !isObject {
		table.Metatable = d.arrays
	}
	d.scan()
	for first := true; d.kind != closing; first = false {
		if !first {
			d.expect("T_COMMA", description)
		}
		if key := d.value; isObject {
			d.expect("T_STRING", "object key string")
			d.expect("T_COLON", "colon")
			d.rawSet(table, key, d.parse(depth+1))
		} else {
			d.m.push(table, d.parse(depth+1))
		}
	}
	d.scan()
	return table
}

// scan reads the next token.
func (d *jsonDecoder) scan() {
	rest := strings.TrimLeft(d.text[d.offset:], " \t\r\n")
	d.start, d.value = len(d.text)-len(rest), nil
	size := 0
	switch {
	case rest == "":
		d.kind = "T_END"
	case jsonPunctuation[rest[0]] != "":
		d.kind, size = jsonPunctuation[rest[0]], 1
	case rest[0] == '"':
		d.scanString()
		return
	case strings.HasPrefix(rest, "true"):
		d.kind, d.value, size = "T_BOOLEAN", lua.LTrue, 4
	case strings.HasPrefix(rest, "false"):
		d.kind, d.value, size = "T_BOOLEAN", lua.LFalse, 5
	case strings.HasPrefix(rest, "null"):
		d.kind, d.value, size = "T_NULL", jsonNull, 4
	default:
		size = d.scanNumber(rest[:min(len(rest), maxJSONNumber)])
	}
	d.offset = d.start + size
}

func (d *jsonDecoder) scanNumber(rest string) (size int) {
	number := rest
	if end := strings.IndexAny(rest, ",]} "); end >= 0 {
		number = rest[:end]
	}
	n, ok := parseNumber(number)
	if !ok { // the expression is slower, and seldom needed
		number = jsonNumber.FindString(rest)
		n, ok = parseNumber(number)
	}
	switch {
	case ok && rest[0] != '.':
		d.kind, d.value = "T_NUMBER", lua.LNumber(n)
	case rest[0] == '-' || rest[0] == '+':
		d.kind = "invalid number"
	default:
		d.kind = "invalid token"
	}
	return len(number)
}

func (d *jsonDecoder) scanString() {
	unescaped := builder{m: d.m}
	for d.offset = d.start + 1; ; {
		rest := d.text[d.offset:]
		end := strings.IndexAny(rest, "\"\\\x00")
		if end < 0 {
			end = len(rest)
		}
		if d.offset += end; end == len(rest) || rest[end] == 0 {
			d.kind, d.start = "unexpected end of string", d.offset
			return
		} else if rest[end] == '"' {
			s := rest[:end]
			if unescaped.String() != "" {
				unescaped.add(s)
				s = unescaped.String()
			}
			d.kind, d.value, d.offset = "T_STRING", lua.LString(s), d.offset+1
			return
		}
		meaning, size, problem := unescape(rest[end:])
		if problem != "" {
			d.kind, d.start = problem, d.offset
			return
		}
		unescaped.add(rest[:end])
		unescaped.add(meaning)
		d.offset += size
	}
}

// unescape reads the escape at the start of s.
func unescape(s string) (meaning string, size int, problem string) {
	if !strings.HasPrefix(s, `\u`) {
		if len(s) > 1 && jsonUnescapes[s[1]] != "" {
			return jsonUnescapes[s[1]], 2, ""
		}
		return "", 0, "invalid escape code"
	}
	r, size := codeUnit(s), 6
	if utf16.IsSurrogate(r) {
		if r, size = utf16.DecodeRune(r, codeUnit(s[6:])), 12; r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return "", 0, "invalid unicode escape code"
	}
	return string(r), size, ""
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(s string) rune {
	if len(s) >= 6 && strings.HasPrefix(s, `\u`) {
		if n, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}
