package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Durations, in milliseconds.
const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
)

// longestArgument is the most bytes of a name in a Finding's Command.
const longestArgument = 256

// counted returns a number with its unit, such as "1,200 entries".
func counted(n int64, unit string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), unit, "")
}

func entries(n int64) string { return counted(n, "entry") }

// duration rounds milliseconds to one unit.
func duration(ms int64) string {
	switch {
	case ms < 100*second:
		return fmt.Sprint(max((ms+second/2)/second, 1), " s")
	case ms < 100*minute:
		return fmt.Sprint((ms+minute/2)/minute, " min")
	case ms < 48*hour:
		return fmt.Sprint((ms+hour/2)/hour, " h")
	}
	return fmt.Sprint((ms+12*hour)/(24*hour), " days")
}

// command returns "weir", the words, and the names quoted for a shell. It returns "" if a name is too long, or has a
// character that would not survive being copied from a screen.
func command(words string, names ...string) string {
	line := "weir " + words
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "-") }) {
		line += " --"
	}
	for _, name := range names {
		if !copyable(name) {
			return ""
		}
		line += " " + shellWord(name)
	}
	return line
}

func copyable(name string) bool {
	return len(name) <= longestArgument && utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
}

func shellWord(name string) string {
	plain := func(r rune) bool {
		return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.:/@", r)
	}
	if name != "" && strings.TrimFunc(name, plain) == "" {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}
