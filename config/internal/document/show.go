package document

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxShownRunes = 60

var (
	plainKey = regexp.MustCompile(`^[\w-]{1,60}$`)

	// inlineSecret finds a secret that a missing space has joined to its key, as in password:hunter2.
	inlineSecret = regexp.MustCompile(`(?is)((?:password|secret|token)\w*[\s\pZ:=]).+`)
)

func isSecretKey(key string) bool {
	key = strings.ToLower(key)
	return strings.Contains(key, "password") && key != "password_file" || strings.Contains(key, "secret") || strings.Contains(key, "token")
}

// Quote returns text quoted and shortened for a message.
func Quote(text string) string {
	text = inlineSecret.ReplaceAllString(text, "$1...")
	quoted := fmt.Sprintf("%.*q", maxShownRunes, text)
	if utf8.RuneCountInString(text) > maxShownRunes {
		quoted += "..."
	}
	return quoted
}

func showKey(key string) string {
	if plainKey.MatchString(key) {
		return key
	}
	return Quote(key)
}

// Hidden reports whether n's text must stay out of messages, being a secret or coming from a variable.
func (n *Node) Hidden() bool {
	return n.template != "" || n.Kind == Scalar && isSecretKey(n.nearestName())
}

// nearestName returns n's key or, for an item of a list, the list's.
func (n *Node) nearestName() string {
	for n.parent != nil && n.parent.Kind == List {
		n = n.parent
	}
	return n.Key
}

// Describe says what n holds, to follow "got" in a message.
func (n *Node) Describe() string {
	switch {
	case n.Kind == List:
		return "a list"
	case n.Kind == Mapping:
		return "keys and values"
	case n.Kind != Scalar:
		return "no value"
	case isSecretKey(n.nearestName()):
		return "a value that is not shown"
	case n.template != "":
		return "the value of " + Quote(n.template)
	}
	return Quote(n.Text)
}

// redact replaces the hidden values at and under n wherever message has them quoted or as whole words.
func (n *Node) redact(message string) string {
	hidden := n.appendHidden(nil)
	// Longest first, since one value may contain another.
	slices.SortStableFunc(hidden, func(a, b *Node) int { return len(b.Text) - len(a.Text) })

	var out strings.Builder
	for i := 0; i < len(message); {
		length, replacement := hiddenAt(message, i, hidden)
		if length == 0 {
			length, replacement = 1, message[i:i+1]
		}
		out.WriteString(replacement)
		i += length
	}
	return out.String()
}

func (n *Node) appendHidden(hidden []*Node) []*Node {
	if n.Hidden() && n.Text != "" {
		hidden = append(hidden, n)
	}
	for _, child := range n.Children {
		hidden = child.appendHidden(hidden)
	}
	return hidden
}

// hiddenAt returns the length of the hidden value that starts at message[i], or 0, and what to show in its place.
func hiddenAt(message string, i int, hidden []*Node) (length int, replacement string) {
	for _, n := range hidden {
		text := n.Text
		if message[i] == '"' && strings.HasPrefix(message[i:], strconv.Quote(text)) {
			text = strconv.Quote(text)
		}
		if !strings.HasPrefix(message[i:], text) || insideWord(message, i) || insideWord(message, i+len(text)) {
			continue
		}
		if isSecretKey(n.nearestName()) {
			return len(text), "(not shown)"
		}
		return len(text), Quote(n.template)
	}
	return 0, ""
}

// insideWord reports whether there is a letter or digit on both sides of the offset.
func insideWord(text string, offset int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:offset])
	after, _ := utf8.DecodeRuneInString(text[offset:])
	return unicode.In(before, unicode.Letter, unicode.Digit) && unicode.In(after, unicode.Letter, unicode.Digit)
}

// printable escapes whatever a terminal would not show as itself.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
