package script

import (
	"strings"

	lua "github.com/yuin/gopher-lua"
)

const (
	maxCaptures = 32
	// maxChoices bounds the repetitions and captures of a pattern that are being tried at once. Each is a Go call.
	maxChoices = 1000
)

// matcher matches a Lua pattern by backtracking. That can take exponential time, so every step checks the clock.
type matcher struct {
	thread
	subject, pattern string
	anchored         bool

	start, end int // of the match
	captures   []capture
}

type capture struct{ start, end int }

// The ends of captures that have no text.
const (
	unfinished = -1
	position   = -2
)

func newMatcher(t thread, subject, pattern string) *matcher {
	pattern, anchored := strings.CutPrefix(pattern, "^")
	return &matcher{thread: t, subject: subject, pattern: pattern, anchored: anchored}
}

// find looks for the first match at or after an offset.
func (p *matcher) find(from int) bool {
	for p.start = from; p.start <= len(p.subject); p.start++ {
		p.captures = p.captures[:0]
		if found := p.match(p.start, p.pattern, 0); found || p.anchored {
			return found
		}
	}
	return false
}

// match reports whether the subject matches the rest of the pattern at an offset. If so, it has set p.end.
func (p *matcher) match(at int, rest string, depth int) bool {
	if depth > maxChoices {
		p.fail("pattern too complex")
	}
	for at >= 0 {
		p.m.checkTime()
		switch {
		case rest == "" || rest == "$":
			p.end = at
			return rest == "" || at == len(p.subject)
		case rest[0] == '(':
			return p.open(at, rest[1:], depth+1)
		case rest[0] == ')':
			return p.close(at, rest[1:], depth+1)
		case rest[0] == '%' && len(rest) > 1 && (rest[1] == 'b' || rest[1] == 'f' || isDigit(rest[1])):
			at, rest = p.special(at, rest[1], rest[2:])
			continue
		}
		var class string
		if class, rest = p.cutClass(rest); rest != "" && strings.IndexByte("*+-?", rest[0]) >= 0 {
			return p.repeat(at, class, rest[0], rest[1:], depth+1)
		} else if !p.has(at, class) {
			break
		}
		at++
	}
	return false
}

func (p *matcher) repeat(at int, class string, how byte, rest string, depth int) bool {
	if how == '-' {
		for ; !p.match(at, rest, depth); at++ {
			if !p.has(at, class) {
				return false
			}
		}
		return true
	}
	end := at
	for p.has(end, class) && (how != '?' || end == at) {
		p.m.checkTime()
		end++
	}
	if how == '+' {
		at++
	}
	for ; end >= at; end-- {
		if p.match(end, rest, depth) {
			return true
		}
	}
	return false
}

func (p *matcher) open(at int, rest string, depth int) bool {
	n, end := len(p.captures), unfinished
	if n == maxCaptures {
		p.fail("too many captures")
	} else if strings.HasPrefix(rest, ")") {
		end, rest = position, rest[1:]
	}
	if p.captures = append(p.captures, capture{at, end}); p.match(at, rest, depth) {
		return true
	}
	p.captures = p.captures[:n]
	return false
}

func (p *matcher) close(at int, rest string, depth int) bool {
	i := len(p.captures) - 1
	for i >= 0 && p.captures[i].end != unfinished {
		i--
	}
	if i < 0 {
		p.fail("invalid pattern capture")
	}
	if p.captures[i].end = at; p.match(at, rest, depth) {
		return true
	}
	p.captures[i].end = unfinished
	return false
}

// special matches %b, %f, or a back reference such as %1. It returns the offset after it, or -1, and the rest of the pattern.
func (p *matcher) special(at int, letter byte, rest string) (int, string) {
	switch letter {
	case 'b':
		if len(rest) < 2 {
			p.fail("unbalanced pattern")
		}
		return p.balanced(at, rest[0], rest[1]), rest[2:]
	case 'f':
		if !strings.HasPrefix(rest, "[") {
			p.fail("missing '[' after '%%f' in pattern")
		}
		if set, rest := p.cutClass(rest); !inClass(p.byteAt(at-1), set) && inClass(p.byteAt(at), set) {
			return at, rest
		}
		return -1, ""
	}
	i := int(letter) - '1'
	if i < 0 || i >= len(p.captures) || p.captures[i].end == unfinished {
		p.fail("invalid capture index")
	}
	if c := p.captures[i]; c.end != position && strings.HasPrefix(p.subject[at:], p.subject[c.start:c.end]) {
		return at + c.end - c.start, rest
	}
	return -1, ""
}

func (p *matcher) balanced(at int, opening, closing byte) (end int) {
	if at == len(p.subject) || p.subject[at] != opening {
		return -1
	}
	for i, level := at+1, 1; i < len(p.subject); i++ {
		switch p.subject[i] {
		case closing:
			if level--; level == 0 {
				return i + 1
			}
		case opening:
			level++
		}
	}
	return -1
}

// byteAt returns 0 beyond either end of the subject.
func (p *matcher) byteAt(at int) byte {
	if at < 0 || at >= len(p.subject) {
		return 0
	}
	return p.subject[at]
}

func (p *matcher) has(at int, class string) bool {
	return at < len(p.subject) && inClass(p.subject[at], class)
}

// cutClass splits off the start of a pattern that stands for one byte, such as x, %d or [a-f].
func (p *matcher) cutClass(pattern string) (class, rest string) {
	size := 1
	switch pattern[0] {
	case '%':
		if size++; size > len(pattern) {
			p.fail("malformed pattern (ends with '%%')")
		}
	case '[':
		if strings.HasPrefix(pattern, "[^") {
			size++
		}
		for first := size; size == first || size >= len(pattern) || pattern[size] != ']'; size++ {
			if size >= len(pattern) {
				p.fail("malformed pattern (missing ']')")
			} else if pattern[size] == '%' {
				size++
			}
		}
		size++
	}
	return pattern[:size], pattern[size:]
}

func inClass(b byte, class string) bool {
	switch class[0] {
	case '.':
		return true
	case '%':
		return inNamedClass(b, class[1])
	case '[':
		set, negated := strings.CutPrefix(class[1:len(class)-1], "^")
		return inSet(b, set) != negated
	}
	return b == class[0]
}

func inSet(b byte, set string) (found bool) {
	for set != "" && !found {
		switch {
		case set[0] == '%' && len(set) > 1:
			found, set = inNamedClass(b, set[1]), set[2:]
		case len(set) > 2 && set[1] == '-':
			found, set = set[0] <= b && b <= set[2], set[3:]
		default:
			found, set = b == set[0], set[1:]
		}
	}
	return found
}

// namedClasses has the members of each class, as a set. A capital letter names the complement.
var namedClasses = [256]string{
	'a': "a-zA-Z", 'c': "\x00-\x1f\x7f", 'd': "0-9", 'l': "a-z", 'p': "!-/:-@[-`{-~", 's': spaces, 'u': "A-Z", 'w': "a-zA-Z0-9",
	'x': "0-9a-fA-F", 'z': "\x00",
}

func inNamedClass(b, name byte) bool {
	const lowerCase = 'a' - 'A'
	if set := namedClasses[name|lowerCase]; set != "" {
		return inSet(b, set) == (name&lowerCase != 0)
	}
	return b == name
}

func (p *matcher) whole() string { return p.subject[p.start:p.end] }

// capture returns a capture by its index from 0. In a pattern without captures, the first is the whole match.
func (p *matcher) capture(i int) lua.LValue {
	switch {
	case i == 0 && len(p.captures) == 0:
		return lua.LString(p.whole())
	case i >= len(p.captures):
		p.fail("invalid capture index")
	case p.captures[i].end == unfinished:
		p.fail("unfinished capture")
	case p.captures[i].end == position:
		return lua.LNumber(p.captures[i].start + 1)
	}
	return lua.LString(p.subject[p.captures[i].start:p.captures[i].end])
}

func (p *matcher) pushCaptures() int {
	count := max(len(p.captures), 1)
	for i := range count {
		p.Push(p.capture(i))
	}
	return count
}
