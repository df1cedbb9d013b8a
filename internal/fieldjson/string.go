package fieldjson

import "unicode/utf8"

// plain marks the ASCII bytes that stand for themselves in a JSON string.
var plain = func() (table [256]bool) {
	for c := ' '; c < utf8.RuneSelf; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// AppendString appends s to dst as one JSON string. Each byte that is not valid UTF-8 becomes U+FFFD.
func AppendString(dst []byte, s []byte) []byte {
	dst, _ = appendString(dst, s, true)
	return dst
}

// appendString appends s as a JSON string. Unless replace is set, it gives up at invalid UTF-8, and returns false and
// dst at its old length.
func appendString(dst, s []byte, replace bool) ([]byte, bool) {
	before := len(dst)
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(s); {
		c := s[i]
		if plain[c] {
			i++
			continue
		}
		if c >= utf8.RuneSelf {
			if _, size := utf8.DecodeRune(s[i:]); size > 1 {
				i += size
				continue
			}
			if !replace {
				return dst[:before], false
			}
		}
		dst = appendEscape(append(dst, s[copied:i]...), c)
		i++
		copied = i
	}
	return append(append(dst, s[copied:]...), '"'), true
}

func appendEscape(dst []byte, c byte) []byte {
	const hex = "0123456789abcdef"
	switch {
	case c == '"', c == '\\':
		return append(dst, '\\', c)
	case c == '\n':
		return append(dst, `\n`...)
	case c == '\r':
		return append(dst, `\r`...)
	case c == '\t':
		return append(dst, `\t`...)
	case c >= utf8.RuneSelf:
		return utf8.AppendRune(dst, utf8.RuneError)
	}
	return append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
}
