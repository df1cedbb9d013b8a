package protocol

import (
	"bytes"
	"math"
)

type verb struct {
	name    string
	kind    Kind
	maxLine int
	// sizes is how many sizes end the line: 1 for PUB, and 2 for HPUB.
	sizes int
}

// verbs has the most frequent first.
var verbs = [...]verb{
	{"pub", Pub, MaxControlLine, 1},
	{"hpub", Pub, MaxControlLine, 2},
	{"sub", Sub, MaxControlLine, 0},
	{"unsub", Unsub, MaxControlLine, 0},
	{"ping", Ping, MaxControlLine, 0},
	{"pong", Pong, MaxControlLine, 0},
	{"connect", Connect, maxConnectLine, 0},
}

// findVerb returns the verb that buf begins with, or nil if it is too early to tell. It does not wait for the end of
// the line, so a client of another protocol is refused at once.
func findVerb(buf []byte) (*verb, error) {
	for i := range verbs {
		v, n := &verbs[i], 0
		for n < len(v.name) && n < len(buf) && buf[n]|0x20 == v.name[n] {
			n++
		}
		switch n {
		case len(v.name):
			return v, nil
		case len(buf):
			return nil, nil
		}
	}
	return nil, errUnknown
}

// firstLine returns buf's first line, and its size with its CRLF or LF. The size
// is 0 if the line is incomplete or too long.
func firstLine(buf []byte, limit int) (line []byte, size int, err error) {
	line = buf[:min(len(buf), limit+2)]
	end := bytes.IndexByte(line, '\n')
	if end >= 0 {
		line = line[:end]
	}
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	if len(line) > limit {
		return nil, 0, errLongLine
	}
	return line, end + 1, nil
}

func blank(c byte) bool { return c == ' ' || c == '\t' }

// split returns a line's arguments. It returns none if there are too many, or if one has a CR. A CR would break the MSG
// line that repeats the argument.
func split(line []byte, room *[4][]byte) [][]byte {
	n := 0
	for i := 0; i < len(line); i++ {
		start := i
		for ; i < len(line) && (line[i] > ' ' || !blank(line[i])); i++ {
			if line[i] == '\r' {
				return nil
			}
		}
		if i == start {
			continue
		}
		if n == len(room) {
			return nil
		}
		room[n] = line[start:i]
		n++
	}
	return room[:n]
}

// number returns the value of decimal digits, at most math.MaxInt64, or -1 for
// anything else.
func number(digits []byte) (n int64) {
	for _, c := range digits {
		switch d := int64(c - '0'); {
		case d > 9:
			return -1
		case n > (math.MaxInt64-d)/10:
			n = math.MaxInt64
		default:
			n = n*10 + d
		}
	}
	return n
}
