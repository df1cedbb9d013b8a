package protocol

import (
	"strings"
	"unicode/utf8"
)

// EscapeName returns the JetStream name of a stream or group. It percent-escapes
// . * > / \ %, spaces, control bytes and bytes that are not UTF-8. The empty name
// is "%".
func EscapeName(name string) string {
	if name == "" {
		return "%"
	}
	if notInName.index(name) < 0 && utf8.ValidString(name) {
		return name
	}
	escaped := make([]byte, 0, len(name)+16)
	for name != "" {
		_, size := utf8.DecodeRuneInString(name)
		if c := name[0]; notInName[c] || c >= utf8.RuneSelf && size == 1 {
			escaped = appendEscape(escaped, c)
		} else {
			escaped = append(escaped, name[:size]...)
		}
		name = name[size:]
	}
	return string(escaped)
}

// UnescapeName undoes EscapeName. A "%" that EscapeName would not have written
// stands for itself, so "5%" and "5%25" name the same stream.
func UnescapeName(name string) string {
	if name == "%" {
		return ""
	}
	if !strings.Contains(name, "%") {
		return name
	}
	plain := make([]byte, 0, len(name))
	for name != "" {
		size := 1
		if c, ok := leadingEscape(name); ok && (notInName[c] || c >= utf8.RuneSelf) {
			size = 3 * escapedRuneLen(name)
			if size == 3 {
				plain, name = append(plain, c), name[3:]
				continue
			}
		}
		plain, name = append(plain, name[:size]...), name[size:]
	}
	return string(plain)
}

// escapedRuneLen returns how many of the escapes at the front of text spell one
// character, or 1 if they are not UTF-8.
func escapedRuneLen(text string) int {
	spelled := make([]byte, 0, utf8.UTFMax)
	for c, ok := leadingEscape(text); ok && len(spelled) < utf8.UTFMax; c, ok = leadingEscape(text) {
		spelled, text = append(spelled, c), text[3:]
	}
	_, size := utf8.DecodeRune(spelled)
	return size
}
