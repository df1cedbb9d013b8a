package mqtttopic

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	anyLevel = "+"
	anyTail  = "#"

	maxBytes = 65535
)

// Check returns why a message cannot be published on topic, or nil.
func Check(topic string) error {
	if strings.Contains(topic, anyLevel) || strings.Contains(topic, anyTail) {
		return errors.New(`the topic has a wildcard, "+" or "#"`)
	}
	return checkText("topic", topic)
}

// CheckFilter returns why filter cannot be subscribed to, or nil.
func CheckFilter(filter string) error {
	ended := false
	for level := range strings.SplitSeq(filter, "/") {
		if ended {
			return errors.New(`"#" must be the last level`)
		}
		if len(level) > 1 && strings.ContainsAny(level, anyLevel+anyTail) {
			return errors.New(`"+" and "#" must be whole levels, as in "sensors/+/temperature"`)
		}
		ended = level == anyTail
	}
	return checkText("filter", filter)
}

// checkText also refuses the characters that are Discouraged.
func checkText(kind, text string) error {
	switch {
	case text == "":
		return fmt.Errorf("the %s is empty", kind)
	case len(text) > maxBytes:
		return fmt.Errorf("the %s has %d bytes, and the limit is %d", kind, len(text), maxBytes)
	case !utf8.ValidString(text):
		return fmt.Errorf("the %s is not UTF-8", kind)
	}
	for _, r := range text {
		if Discouraged(r) {
			return fmt.Errorf("the %s has the character %U", kind, r)
		}
	}
	return nil
}

// Discouraged reports whether MQTT advises against a character. A receiver may close the connection over one,
// and Mosquitto does.
func Discouraged(r rune) bool {
	return (r < ' ' || r > '~') && (unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r))
}
