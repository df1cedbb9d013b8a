package script

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func stringFunctions() functions {
	return functions{
		"byte": stringByte, "char": stringChar, "format": stringFormat, "rep": stringRep, "gmatch": stringGmatch, "gsub": stringGsub,
		"lower": changeCase('A', 'a'), "upper": changeCase('a', 'A'),

		"find":  func(t thread) int { return t.search(true) },
		"match": func(t thread) int { return t.search(false) },
		"len":   func(t thread) int { return t.number(len(t.stringArg(1))) },
		"sub":   func(t thread) int { return t.string(substring(t.stringArg(1), t.intArg(2), t.optionalInt(3, -1))) },
		"reverse": func(t thread) int {
			b := t.bytesArg()
			slices.Reverse(b)
			return t.string(string(b))
		},
	}
}

// bytesArg returns a copy of the first argument, from which a string will be made.
func (t thread) bytesArg() []byte {
	s := t.stringArg(1)
	t.m.allocate(2 * len(s))
	return []byte(s)
}

// absolute turns a position that counts from the end of s into one that counts from 1.
func absolute(s string, position int) int {
	if position < 0 {
		return len(s) + position + 1
	}
	return position
}

func substring(s string, first, last int) string {
	if first, last = max(absolute(s, first), 1), min(absolute(s, last), len(s)); first > last {
		return ""
	}
	return s[first-1 : last]
}

func stringByte(t thread) int {
	first := t.optionalInt(2, 1)
	part := substring(t.stringArg(1), first, t.optionalInt(3, first))
	if len(part) > maxResults {
		t.fail("string slice too long")
	}
	for i := range len(part) {
		t.number(int(part[i]))
	}
	return len(part)
}

func stringChar(t thread) int {
	t.m.allocate(t.GetTop())
	b := make([]byte, t.GetTop())
	for i := range b {
		code := t.intArg(i + 1)
		if b[i] = byte(code); int(b[i]) != code {
			t.badArg(i+1, "invalid value")
		}
	}
	return t.string(string(b))
}

// changeCase returns a function that changes only ASCII letters, since a string may hold any bytes.
func changeCase(from, to byte) func(thread) int {
	return func(t thread) int {
		b := t.bytesArg()
		for i := range b {
			if letter := b[i] - from; letter < 26 {
				b[i] = to + letter
			}
		}
		return t.string(string(b))
	}
}

func stringRep(t thread) int {
	s, count := t.stringArg(1), max(t.intArg(2), 0)
	t.m.allocate(int(min(float64(len(s))*float64(count), math.MaxInt/2)))
	return t.string(strings.Repeat(s, count))
}

// conversion matches what follows a % in string.format: flags, width, precision and letter.
var conversion = regexp.MustCompile(`(?s)^([-+ #0]{0,5})(\d{0,2})(\.\d{0,2})?(.?)`)

func stringFormat(t thread) int {
	format, out, arg := t.stringArg(1), builder{m: t.m}, 1
	for {
		plain, rest, found := strings.Cut(format, "%")
		if out.add(plain); !found {
			return t.string(out.String())
		} else if strings.HasPrefix(rest, "%") {
			out.add("%")
			format = rest[1:]
			continue
		}
		parts := conversion.FindStringSubmatch(rest[:min(len(rest), 16)])
		if arg++; arg > t.GetTop() {
			t.badArg(arg, "no value")
		}
		t.convert(&out, arg, parts[1], parts[2], parts[3], parts[4])
		format = rest[len(parts[0]):]
	}
}

// convert formats one argument as C's printf would. The precision is empty, or starts with its dot.
func (t thread) convert(out *builder, arg int, flags, width, precision, letter string) {
	padded := func(s string) { // fmt would count characters, not bytes
		size, _ := strconv.Atoi(width)
		padding := strings.Repeat(" ", max(size-len(s), 0))
		if strings.Contains(flags, "-") {
			s, padding = padding, s
		}
		out.add(padding)
		out.add(s)
	}
	switch spec := "%" + flags + width + precision; letter {
	case "d", "i":
		out.add(fmt.Sprintf(spec+"d", toInteger(t.numberArg(arg))))
	case "u", "o", "x", "X":
		n := t.numberArg(arg)
		unsigned := uint64(toInteger(n))
		if n >= 1<<63 && n < 1<<64 {
			unsigned = uint64(n)
		}
		out.add(fmt.Sprintf(spec+strings.ReplaceAll(letter, "u", "d"), unsigned))
	case "e", "E", "f", "g", "G":
		if precision == "" {
			spec += ".6"
		}
		if n := t.numberArg(arg); math.IsInf(n, 0) || math.IsNaN(n) {
			padded(formatNumber(n, 0))
		} else {
			out.add(fmt.Sprintf(spec+letter, n))
		}
	case "c":
		padded(string([]byte{byte(t.intArg(arg))}))
	case "s":
		s := t.stringArg(arg)
		if precision != "" {
			size, _ := strconv.Atoi(precision[1:])
			s = s[:min(len(s), size)]
		}
		padded(s)
	case "q":
		out.addQuoted(t.stringArg(arg), &luaEscapes)
	default:
		t.fail("invalid option '%%%s' to 'format'", letter)
	}
}

var luaEscapes = [256]string{'"': `\"`, '\\': `\\`, '\n': "\\\n", '\r': `\r`, 0: `\000`}

// addQuoted adds s in double quotes, with the bytes that have an escape replaced.
func (b *builder) addQuoted(s string, escapes *[256]string) {
	b.add(`"`)
	start := 0
	for i := range len(s) {
		if escape := escapes[s[i]]; escape != "" {
			b.add(s[start:i])
			b.add(escape)
			start = i + 1
		}
	}
	b.add(s[start:])
	b.add(`"`)
}
