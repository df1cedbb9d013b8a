package websocket

import (
	"bytes"
	"encoding/json"
	"iter"
	"strconv"
	"unicode/utf8"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
	"github.com/weirmq/weir/internal/fieldjson"
)

// value is one well-formed JSON value in UTF-8, with no space around it. It is scanned in place, so limits are checked
// before memory is allocated. json.Unmarshal would also ignore the case of keys, and accept repeated ones.
type value []byte

func (v value) isObject() bool { return v[0] == '{' }
func (v value) isArray() bool  { return v[0] == '[' }
func (v value) isString() bool { return v[0] == '"' }
func (v value) isNumber() bool { return v[0] == '-' || '0' <= v[0] && v[0] <= '9' }
func (v value) isNull() bool   { return v[0] == 'n' }

// isPlain reports whether v is a number, true, false or a string without escapes.
func (v value) isPlain() bool {
	return !v.isObject() && !v.isArray() && !v.isNull() && bytes.IndexByte(v, '\\') < 0
}

// items yields an array's items, or an object's keys and values in turn.
func (v value) items() iter.Seq[value] {
	return func(yield func(value) bool) {
		for item, rest := cutValue(v[1:]); len(item) > 0 && yield(item); {
			item, rest = cutValue(rest)
		}
	}
}

// members yields an object's keys, unquoted, and their values.
func (v value) members() iter.Seq2[value, value] {
	return func(yield func(key, member value) bool) {
		for key, rest := cutValue(v[1:]); len(key) > 0; key, rest = cutValue(rest) {
			var member value
			if member, rest = cutValue(rest); !yield(key.unquote(), member) {
				return
			}
		}
	}
}

// cutValue splits off the next value inside an array or object. It is empty at
// the closing bracket.
func cutValue(text []byte) (_ value, rest []byte) {
	start, depth := 0, 0
	for i := 0; ; i++ {
		switch text[i] {
		case '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return text[start:i], text[i:]
			}
		case ',', ':', ' ', '\t', '\r', '\n':
			if i == start {
				start++
			} else if depth == 0 {
				return text[start:i], text[i:]
			}
		}
	}
}

// unquote returns a string's characters, which may share memory with v.
func (v value) unquote() []byte {
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	var text string
	_ = json.Unmarshal(v, &text) // v is well-formed
	return []byte(text)
}

// name reads a string that names something. It refuses a string that decoding would alter.
func (v value) name(key string) (string, *problem) {
	if !v.isString() {
		return "", badRequest("%q must be a string", key)
	}
	text := v.unquote()
	if len(text) > core.MaxNameSize {
		return "", refuse(codeTooLarge, "%q may have %d bytes, and this one has %d", key, core.MaxNameSize, len(text))
	}
	if bytes.ContainsRune(text, utf8.RuneError) {
		// encoding/json puts U+FFFD for a lone surrogate, which fieldjson can tell from a real one.
		if _, err := fieldjson.ParseScalar(v); err != nil {
			return "", badRequest("%q has a lone surrogate escape, which is not a character", key)
		}
	}
	return string(text), nil
}

// id reads "ms-seq", or "ms" for sequence number 0.
func (v value) id(key string) (core.ID, *problem) {
	const longest = 2*len("18446744073709551615") + 1
	if !v.isString() {
		return core.ID{}, badRequest(`%q: an ID is a string such as "1700000000000-0"`, key)
	}
	text := value(v.unquote())
	if len(text) <= longest {
		if id, err := core.ParseID(string(text)); err == nil {
			return id, nil
		}
	}
	return core.ID{}, badRequest(`%q: expected an ID such as "1700000000000-0", got %s`, key, quote(text))
}

// is reports whether v is the given string.
func (v value) is(text string) bool { return v.isString() && string(v.unquote()) == text }

// whole reads a whole number, in any spelling that JSON has for it.
func (v value) whole(least, most int64, format string, args ...any) (int64, *problem) {
	if v.isNumber() {
		if n, err := strconv.ParseFloat(string(v), 64); err == nil && float64(least) <= n && n <= float64(most) && n == float64(int64(n)) {
			return int64(n), nil
		}
	}
	return 0, badRequest(format, args...)
}

func (v value) count(key string, most int) (int, *problem) {
	n, p := v.whole(1, int64(most), "%q must be a whole number from 1 to %d", key, most)
	return int(n), p
}

// duration reads milliseconds, or a string with units.
func (v value) duration(key string) (int64, *problem) {
	if !v.isString() {
		return v.whole(0, core.MaxWait, `%q must be whole milliseconds from 0 to 3650 days, or a string such as "30s"`, key)
	}
	text := value(v.unquote())
	ms, err := settings.Duration(string(text))
	if err != nil {
		return 0, badRequest("%q: %v, got %s", key, err, quote(text))
	}
	return ms, nil
}

func (v value) nonEmpty(key string) ([]byte, *problem) {
	text, p := v.name(key)
	if p == nil && text == "" {
		p = badRequest("%q must not be empty", key)
	}
	return []byte(text), p
}

func (v value) flag(key string) (bool, *problem) {
	if v[0] != 't' && v[0] != 'f' {
		return false, badRequest("%q must be true or false", key)
	}
	return v[0] == 't', nil
}
