// Package jsonapi has what the two JSON APIs, WebSocket and admin, have in common: scanning a request, and paging
// through a range. It may import core.
//
// The scanning functions take one well-formed JSON value with no space around it, and return parts of it without
// copying. So a caller can check its limits before it allocates. It can also match keys exactly, whereas
// json.Unmarshal ignores their case and accepts repeated ones.
package jsonapi

import (
	"bytes"
	"encoding/json"
	"iter"
)

// Items yields an array's items, or an object's keys and values in turn. Any other value has none.
func Items[T ~[]byte](value T) iter.Seq[T] {
	return func(yield func(T) bool) {
		if value[0] != '[' && value[0] != '{' {
			return
		}
		for item, rest := cutValue(value[1:]); len(item) > 0 && yield(item); {
			item, rest = cutValue(rest)
		}
	}
}

// Members yields an object's keys, unquoted, and their values.
func Members[T ~[]byte](object T) iter.Seq2[T, T] {
	return func(yield func(key, value T) bool) {
		for key, rest := cutValue(object[1:]); len(key) > 0; key, rest = cutValue(rest) {
			var value []byte
			value, rest = cutValue(rest)
			if !yield(Unquote(key), value) {
				return
			}
		}
	}
}

// Unquote returns a string's characters, which may share memory with it.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // it is well-formed
	return []byte(text)
}

// cutValue splits off the next value inside an array or object. At the closing bracket, value is empty.
func cutValue(text []byte) (value, rest []byte) {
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
