package glob

import (
	"strings"
	"testing"
)

// redisCases are the answers of KEYS in Redis 8.8.0 on x86-64.
var redisCases = []struct {
	pattern, s string
	want       bool
}{
	{"", "", true},
	{"", "a", false},
	{"*", "", true},
	{"**", "", false},
	{"?", "", false},
	{"*", "a.b/c\n", true},
	{"a**", "a", true},
	{"a*b*c", "abbcbc", true},
	{"a*b*c", "abbcb", false},
	{"*ab", "aab", true},
	{"a", "A", false},
	{"?", "é", false},
	{"??", "é", true},
	{"a\x00?", "a\x00b", true},
	{"[abc]", "b", true},
	{"[a-c]", "d", false},
	{"[c-a]", "b", true},
	{"[^x]", "x", false},
	{"[^x]", "y", true},
	{"[!x]", "y", false},
	{"[*]", "a", false},
	{"[]", "]", false},
	{"[]a]", "a", false},
	{"[^]", "a", true},
	{"[-a]", "-", true},
	{"[a-]", "-", false},
	{"[a-]", "^", true},
	{"[a-]x", "x", true},
	{"[a-", "-", true},
	{"[", "[", false},
	{"[^", "a", true},
	{"[ab", "b", true},
	{"[ab*", "ab", false},
	{"a[", "a", false},
	{"]", "]", true},
	{`[\]]`, "]", true},
	{`[\a-c]`, "b", false},
	{`[\a-c]`, "-", true},
	{`[A-\]`, "B", true},
	{`[\`, `\`, true},
	{`\*`, "*", true},
	{`\*`, "a", false},
	{`\a`, "a", true},
	{`a\`, `a\`, true},
	{`a\`, "a", false},
	{"[\x80-\xff]", "\x90", true},
	{"[a-\xff]", "b", false},
	{"[a-\xff]", "A", true},
}

func TestMatchAsRedisDoes(t *testing.T) {
	for _, c := range redisCases {
		if got := Match(c.pattern, c.s); got != c.want {
			t.Errorf("Match(%q, %q) = %v", c.pattern, c.s, got)
		}
	}
}

func TestManyStarsAreNotExponential(t *testing.T) {
	pattern, s := strings.Repeat("a*", 500)+"b", strings.Repeat("a", 100_000)
	if Match(pattern, s) || !Match(pattern, s+"b") {
		t.Error("only the string that ends in b should match")
	}
}

func FuzzMatch(f *testing.F) {
	for _, c := range redisCases {
		f.Add(c.pattern, c.s)
	}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	f.Fuzz(func(t *testing.T, pattern, s string) {
		if !Match(escape.Replace(s), s) {
			t.Errorf("%q does not match itself escaped", s)
		}
		got := Match(pattern, s)
		if s != "" && len(pattern)+len(s) <= 20 && got != tryEverySplit(pattern, s) {
			t.Errorf("Match(%q, %q) = %v", pattern, s, got)
		}
	})
}

func tryEverySplit(pattern, s string) bool {
	switch {
	case pattern == "":
		return s == ""
	case pattern[0] == '*':
		return tryEverySplit(pattern[1:], s) || s != "" && tryEverySplit(pattern, s[1:])
	case s == "":
		return false
	}
	rest, ok := matchByte(pattern, s[0])
	return ok && tryEverySplit(rest, s[1:])
}
