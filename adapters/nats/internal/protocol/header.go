package protocol

// A header block:
//
//	NATS/1.0[ <status>] CRLF
//	<name>: <value> CRLF      any number of times
//	CRLF

import (
	"strings"

	"github.com/weirmq/weir/broker"
)

const (
	headerVersion = "NATS/1.0"
	maxHeaders    = 1024
	// minStatus is the length of a status code. nats.go refuses a block with less.
	minStatus = 3
)

// ParseHeader returns a block's status, which is usually empty, and up to 1,024 headers in order. The strings share one
// copy of the block. Like nats.go, it accepts a bare LF and skips a header without a name. Any error is an *Error.
func ParseHeader(block []byte) (status string, headers []broker.Header, err error) {
	line, rest, ended := cutLine(string(block))
	status, ok := strings.CutPrefix(line, headerVersion)
	if !ended || !ok || status != "" && !blank(status[0]) {
		return "", nil, errHeader
	}
	status = strings.TrimSpace(status)
	if status != "" && len(status) < minStatus {
		return "", nil, errHeader
	}
	for {
		line, rest, ended = cutLine(rest)
		if ended && line == "" && rest == "" {
			return status, headers, nil
		}
		name, value, ok := strings.Cut(line, ":")
		switch {
		case !ended || !ok:
			return "", nil, errHeader
		case name == "":
			continue
		case len(headers) == maxHeaders:
			return "", nil, errManyHeaders
		case headers == nil:
			headers = make([]broker.Header, 0, min(strings.Count(rest, "\n"), maxHeaders))
		}
		headers = append(headers, broker.Header{Name: name, Value: strings.TrimLeft(value, " \t")})
	}
}

func cutLine(text string) (line, rest string, ended bool) {
	line, rest, ended = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest, ended
}

// AppendHeader appends a block. It percent-escapes CR and LF, and any byte of a name that an HTTP token may not
// have. It leaves out a header without a name, and a status too short to hold a code.
func AppendHeader(dst []byte, status string, headers []broker.Header) []byte {
	dst = append(dst, headerVersion...)
	status = strings.TrimSpace(status)
	if len(status) >= minStatus {
		dst = appendEscaped(append(dst, ' '), status, lineBreaks)
	}
	for _, h := range headers {
		if h.Name != "" {
			dst = appendEscaped(append(dst, "\r\n"...), h.Name, notToken)
			dst = appendEscaped(append(dst, ": "...), h.Value, lineBreaks)
		}
	}
	return append(dst, "\r\n\r\n"...)
}
