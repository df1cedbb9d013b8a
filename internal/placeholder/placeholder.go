// Package placeholder puts a client's user name and client ID in place of {user} and {client_id}, in the stream
// patterns and subject filters of its rights. A value always stands for itself, and never acts as a wildcard.
// It imports no other package of Weir's.
package placeholder

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	user     = "{user}"
	clientID = "{client_id}"

	wildcards = "*?"
)

var (
	placeholder = regexp.MustCompile(`\{(user|client_id)\}`)
	unseparated = regexp.MustCompile(`[*?]` + placeholder.String() + `|` + placeholder.String() + `([*?]|` + placeholder.String() + `)`)
	misspelled  = regexp.MustCompile(`(?i)\{(user_?name|user|client[-_]?id)\}|(^|[./])%(?-i:[uc])($|[./])`)

	globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
	// levelEscaper writes one level of an MQTT topic as a token of a subject.
	levelEscaper = strings.NewReplacer(".", "/", " ", "%20", "%", "%25", "*", "%2A", ">", "%3E")
)

// ErrMissing means that a value is empty, as the client ID is on most protocols.
var ErrMissing = errors.New("is missing")

// In reports whether a pattern or filter has a placeholder.
func In(text string) bool { return strings.Contains(text, user) || strings.Contains(text, clientID) }

// Check returns what is wrong with the placeholders of a pattern or filter, or nil. The error does not repeat it.
func Check(text string) error {
	switch {
	case misspelled.MatchString(placeholder.ReplaceAllString(text, "x")):
		return errors.New("the placeholders are written {user} and {client_id}")
	case unseparated.MatchString(text):
		return errors.New(`a placeholder needs a separator before a wildcard or another placeholder, as in "{user}:*", or else dev1 would match dev10's names`)
	case In(text) && strings.ContainsAny(text, `[\`):
		return errors.New(`a placeholder cannot be combined with [ or \`)
	}
	return nil
}

// Values is what the placeholders stand for. Its methods take text that has passed Check. They return an error
// if a value cannot stand there, and the text then matches nothing.
type Values struct{ User, ClientID string }

// Pattern fills in a pattern of stream names.
func (v Values) Pattern(pattern string) (string, error) {
	return v.fill(pattern, func(value string) (string, error) { return globEscaper.Replace(value), nil })
}

// Filter fills in a subject filter. A value is written as it would be within one level of an MQTT topic.
func (v Values) Filter(filter string) (_ string, err error) {
	tokens := strings.Split(filter, ".")
	for i, token := range tokens {
		if tokens[i], err = v.fill(token, asLevel); err != nil {
			return "", err
		}
	}
	if strings.HasPrefix(filter, "{") && (strings.HasPrefix(tokens[0], "$") || tokens[0] == "_INBOX") {
		return "", errors.New("the name or client ID would start a reserved subject")
	}
	return strings.Join(tokens, "."), nil
}

func asLevel(value string) (string, error) {
	if strings.ContainsAny(value, "/+#") || strings.ContainsFunc(value, unicode.IsControl) {
		return "", errors.New("contains /, +, # or a control character, so it cannot be one level of a topic")
	}
	return levelEscaper.Replace(value), nil
}

// fill refuses a value that contains one of its separators. With "{user}-*", the user a-b would match a's names.
func (v Values) fill(text string, escape func(string) (string, error)) (string, error) {
	var filled strings.Builder
	done := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		before, what, value, after := text[:at[0]], "the name", v.User, text[at[1]:]
		if text[at[0]:at[1]] == clientID {
			what, value = "the client ID", v.ClientID
		}
		value, err := escape(value)
		if err != nil || value == "" {
			return "", fmt.Errorf("%s %w", what, cmp.Or(err, ErrMissing))
		}
		if left, _ := utf8.DecodeLastRuneInString(before); strings.ContainsAny(before, wildcards) && strings.ContainsRune(value, left) {
			return "", fmt.Errorf("%s contains the separator %q", what, left)
		}
		if right, _ := utf8.DecodeRuneInString(after); (strings.ContainsAny(after, wildcards) || In(after)) && strings.ContainsRune(value, right) {
			return "", fmt.Errorf("%s contains the separator %q", what, right)
		}
		filled.WriteString(before[done:] + value)
		done = at[1]
	}
	return filled.String() + text[done:], nil
}
