package websocket

import (
	"bytes"
	"iter"
	"strconv"
	"unicode/utf8"

	"github.com/weirmq/weir/adapters/internal/jsonapi"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
	"github.com/weirmq/weir/internal/fieldjson"
)

// value is one well-formed JSON value in UTF-8, with no space around it.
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

func (v value) items() iter.Seq[value]           { return jsonapi.Items(v) }
func (v value) members() iter.Seq2[value, value] { return jsonapi.Members(v) }
func (v value) unquote() []byte                  { return jsonapi.Unquote(v) }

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
