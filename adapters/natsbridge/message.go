package natsbridge

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// longestSubject leaves room for an inbox and two sizes on a control line of 4,096.
	longestSubject = 4000
	// serverPrefix starts the headers that a server acts on. They are sent with keptPrefix instead.
	serverPrefix = "Nats-"
	keptPrefix   = "Original-"
	statusHeader = "Status"
	// emptyText stands for a token or a header's name that has no bytes.
	emptyText = "%"

	encodingHeader = "Entry-Encoding"
	// rawHeaders holds all of a message's headers as they came, if they cannot be stored as fields.
	rawHeaders = keptPrefix + "Headers"
)

// isInternalSubject reports whether clients use a subject to talk to JetStream, as the bridge itself does.
func isInternalSubject(subject string) bool {
	return hasAnyPrefix(subject, nats.InboxPrefix, "$JS.API.", ackPrefix)
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// fromNATS orders headers by name, since nats.go does not keep their order.
func fromNATS(msg *nats.Msg) broker.Message {
	m := broker.Message{Subject: msg.Subject, Payload: msg.Data}
	for _, name := range slices.Sorted(maps.Keys(msg.Header)) {
		for _, value := range msg.Header[name] {
			m.Headers = append(m.Headers, broker.Header{Name: name, Value: value})
		}
	}
	return m
}

// fieldsOf returns the entry that stores a message. A payload whose encodingHeader says JSON may not be splittable
// into fields. It is then stored whole, and the header is renamed so that no reader tries again.
func fieldsOf(msg *nats.Msg) [][]byte {
	m := fromNATS(msg)
	fields, err := m.Fields()
	if err == nil && len(fields)/2 <= core.MaxFields {
		return fields
	}
	if len(m.Headers)+2 > core.MaxFields {
		var text strings.Builder
		for _, h := range m.Headers {
			text.WriteString(h.Name + ": " + h.Value + "\r\n")
		}
		m.Headers = []broker.Header{{Name: rawHeaders, Value: text.String()}}
	}
	for i, h := range m.Headers {
		if strings.EqualFold(h.Name, encodingHeader) {
			m.Headers[i].Name = keptPrefix + h.Name
		}
	}
	fields, _ = m.Fields() // only splitting can fail
	return fields
}

// hasMalformedHeaders reports whether nats.go has left out the headers that a message came with.
func hasMalformedHeaders(msg *nats.Msg) bool {
	return msg.Header == nil && msg.Size() > len(msg.Subject)+len(msg.Reply)+len(msg.Data)
}

// toNATS converts m, and escapes whatever would break the protocol or act as an instruction to the remote. An empty
// subject stands for the message's own.
func toNATS(m broker.Message, subject string) *nats.Msg {
	msg := &nats.Msg{Subject: subject, Header: nats.Header{}, Data: m.Payload}
	for _, h := range m.Headers {
		name := h.Name
		if n := len(serverPrefix); len(name) >= n && strings.EqualFold(name[:n], serverPrefix) {
			name = keptPrefix + name[n:]
		} else if name == statusHeader && len(m.Payload) == 0 { // clients would mistake it for a status from the server
			name = keptPrefix + name
		}
		msg.Header.Add(safeName(name), safeValue(h.Value))
	}
	if subject == "" {
		msg.Subject = safeSubject(m.Subject)
		if msg.Subject != m.Subject {
			msg.Header.Set(broker.SubjectHeader, safeValue(m.Subject))
		}
	}
	return msg
}

// safeSubject escapes a subject, unless an application may publish to it as it is.
func safeSubject(subject string) string {
	reserved := hasAnyPrefix(subject, nats.InboxPrefix, "$JS.", "$JSC.", "$SYS.", "$NRG.", "$GR.", "_GR_.", "_R_.")
	tokens := strings.Split(subject, ".")
	for i, token := range tokens {
		whole := token == "*" || token == ">" || reserved && i == 0
		if tokens[i] = escape(token, func(at int, r rune) bool { return r <= ' ' || whole && at == 0 }); token == "" {
			tokens[i] = emptyText
		}
	}
	return strings.Join(tokens, ".")
}

func safeName(name string) string {
	if name == "" {
		return emptyText
	}
	return escape(name, func(_ int, r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) })
}

func safeValue(value string) string {
	return escape(value, func(at int, r rune) bool {
		if r == ' ' || r == '\t' {
			return at == 0 || at == len(value)-1 // where it would be trimmed
		}
		return r < ' '
	})
}

// escape writes as %XX the characters that unsafe picks, DEL, and what is not UTF-8.
func escape(text string, unsafe func(at int, r rune) bool) string {
	var escaped []byte
	copied := 0
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRuneInString(text[at:])
		if r == 0x7f || r == utf8.RuneError && size == 1 || unsafe(at, r) {
			escaped = append(escaped, text[copied:at]...)
			for i := range size {
				escaped = fmt.Appendf(escaped, "%%%02X", text[at+i])
			}
			copied = at + size
		}
		at += size
	}
	return string(escaped) + text[copied:]
}
