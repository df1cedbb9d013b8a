// Package mqtttopic checks and matches MQTT topics and filters, and maps topics to subjects and back. It may import
// only internal/slab. Its errors do not repeat the text that they are about.
package mqtttopic

import (
	"strings"

	"github.com/weirmq/weir/internal/slab"
)

const (
	emptyLevel = "%"
	hexDigits  = "0123456789ABCDEF"
)

// ToSubject returns the subject for a topic. It swaps "/" and ".", writes ASCII
// whitespace and control bytes, "*", ">" and "%" as %XX, and an empty level as
// "%". No two topics have the same subject.
func ToSubject(topic string) string { return new(Mapper).ToSubject(topic) }

// Mapper maps many names with few allocations, which its results share. The zero value is ready.
type Mapper struct{ names slab.Strings }

// usualSize is the longest name that is put together on the stack.
const usualSize = 256

// ToSubject is like the function ToSubject.
func (m *Mapper) ToSubject(topic string) string {
	subject := make([]byte, 0, usualSize)
	for level := range strings.SplitSeq(topic, "/") {
		if len(subject) > 0 {
			subject = append(subject, '.')
		}
		if level == "" {
			subject = append(subject, emptyLevel...)
		}
		for i := range len(level) {
			switch c := level[i]; {
			case c == '.':
				subject = append(subject, '/')
			case needsEscape(c):
				subject = append(subject, '%', hexDigits[c>>4], hexDigits[c&0xf])
			default:
				subject = append(subject, c)
			}
		}
	}
	return m.names.Of(subject)
}

// FromSubject undoes ToSubject. A "%" that ToSubject would not have written
// stands for itself. The error is that of Check for the resulting topic.
func FromSubject(subject string) (string, error) { return new(Mapper).FromSubject(subject) }

// FromSubject is like the function FromSubject.
func (m *Mapper) FromSubject(subject string) (string, error) {
	topic := make([]byte, 0, usualSize)
	for token := range strings.SplitSeq(subject, ".") {
		if token != emptyLevel {
			topic = appendLevel(topic, token)
		}
		topic = append(topic, '/')
	}
	text := m.names.Of(topic[:len(topic)-1])
	if err := Check(text); err != nil {
		return "", err
	}
	return text, nil
}

func appendLevel(topic []byte, token string) []byte {
	for i := 0; i < len(token); i++ {
		c := token[i]
		if c == '/' {
			c = '.'
		} else if escaped, ok := leadingEscape(token[i:]); ok {
			c, i = escaped, i+2
		}
		topic = append(topic, c)
	}
	return topic
}

func leadingEscape(text string) (byte, bool) {
	if len(text) < 3 || text[0] != '%' {
		return 0, false
	}
	high, low := strings.IndexByte(hexDigits, text[1]), strings.IndexByte(hexDigits, text[2])
	c := byte(high<<4 | low)
	return c, high >= 0 && low >= 0 && needsEscape(c)
}

func needsEscape(c byte) bool { return c <= ' ' || c == 0x7f || c == '*' || c == '>' || c == '%' }

// ToFilters returns subject filters that together match the same topics as an MQTT filter, which must have passed
// CheckFilter. They also match the topics that Hides reports. No subject matches two of them.
func ToFilters(filter string) []string {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		switch level {
		case anyLevel:
			levels[i] = "*"
		case anyTail:
			levels[i] = ">"
		default:
			levels[i] = ToSubject(level)
		}
	}
	filters := []string{strings.Join(levels, ".")}
	if parent, ok := strings.CutSuffix(filters[0], ".>"); ok {
		filters = append(filters, parent)
	}
	return filters
}
