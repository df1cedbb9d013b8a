// Package terminal prints the command line's output and progress, prompts for input, and reads and shows local
// times. It imports no other package of Weir's.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Word returns s as it is if it can be nothing but one word, and otherwise quoted
// as in Go, which escapes control characters, bidi controls and bytes that are not UTF-8.
func Word(s string) string {
	if s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' || r == '=' || r == '"' || r == '\\' }) {
		return s // as most are, which spares them the cost of Quote
	} else if quoted := strconv.Quote(s); s == "" || len(quoted) != len(s)+2 || strings.ContainsAny(s, " =") {
		return quoted
	}
	return s
}

// Line escapes what Word does in running text, and adds no quotes.
func Line(s string) string {
	return escape(s, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

// JSON returns compact JSON with the same meaning, and nothing in it that a terminal acts on.
func JSON(compact string) string {
	return escape(compact, func(r rune) (escaped string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func escape(s string, as func(rune) string) string {
	var out strings.Builder
	out.Grow(len(s))
	for _, r := range s {
		if strconv.IsPrint(r) && r != utf8.RuneError {
			out.WriteRune(r)
		} else {
			out.WriteString(as(r))
		}
	}
	return out.String()
}
