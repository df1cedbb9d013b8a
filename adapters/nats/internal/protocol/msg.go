package protocol

import (
	"strconv"
	"strings"
)

// maxSubject bounds the subject of a MSG line.
const maxSubject = 4000

// AppendMsg appends a MSG line, or with a headerSize above 0 an HMSG line. The
// caller appends the header, the payload and CRLF.
//
//	MSG <subject> <sid> [reply] <size>
//	HMSG <subject> <sid> [reply] <header size> <total size>
func AppendMsg(dst []byte, subject, sid, reply string, headerSize, payloadSize int) []byte {
	if headerSize > 0 {
		dst = append(dst, 'H')
	}
	dst = append(dst, "MSG "...)
	dst = append(append(dst, subject...), ' ')
	dst = append(append(dst, sid...), ' ')
	if reply != "" {
		dst = append(append(dst, reply...), ' ')
	}
	if headerSize > 0 {
		dst = append(strconv.AppendInt(dst, int64(headerSize), 10), ' ')
	}
	return append(strconv.AppendInt(dst, int64(headerSize+payloadSize), 10), "\r\n"...)
}

// SafeSubject makes a subject valid in a MSG line. It percent-escapes spaces and control bytes, turns an empty token
// into "%", and cuts the result to 4,000 bytes. A valid subject is returned unchanged.
func SafeSubject(subject string) string {
	if isSafe(subject) {
		return subject
	}
	subject = subject[:min(len(subject), maxSubject)]
	safe := make([]byte, 0, len(subject)+16)
	for token := range strings.SplitSeq(subject, ".") {
		if token == "" {
			token = "%"
		}
		safe = append(appendEscaped(safe, token, notInSubject), '.')
	}
	// The cut must not leave an empty last token.
	return strings.TrimSuffix(string(safe[:min(len(safe), maxSubject)]), ".")
}

func isSafe(subject string) bool {
	last := byte('.')
	for i := range len(subject) {
		c := subject[i]
		if notInSubject[c] || c == '.' && last == '.' {
			return false
		}
		last = c
	}
	return last != '.' && len(subject) <= maxSubject
}
