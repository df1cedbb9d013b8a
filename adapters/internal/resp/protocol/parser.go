// Package protocol reads RESP requests and writes RESP2 and RESP3 replies.
// Of Weir's packages, it may import only core.
package protocol

import (
	"bytes"
	"fmt"
	"io"
	"math"
)

const (
	// MaxArgs is the most arguments in a command.
	MaxArgs = 1 << 21
	// maxLine is the longest inline command.
	maxLine = 64 << 10
	// maxHeader is longer than any "*count" or "$length" line.
	maxHeader = 32
	// maxSkipped is the longest argument that is read past after it is refused.
	maxSkipped = 512 << 20

	minBuffer = 2 << 10
	// busyBuffer is how far the buffer grows for a pipeline rather than for one command.
	busyBuffer = 256 << 10
)

// Request is a command, or the reason why the input at this place is none.
type Request struct {
	Args [][]byte
	// Refusal is the text of an error reply. If Fatal, nothing more can be read.
	Refusal string
	Fatal   bool
}

// Parser reads one connection. Its memory grows with the bytes that arrive,
// never with what a header promises.
type Parser struct {
	// MaxArg and MaxCommand are limits in bytes.
	MaxArg, MaxCommand int

	buf        []byte
	start, pos int // of the unfinished command, and of the first byte not yet parsed
	filled     bool

	remaining int     // arguments yet to come
	places    []place // of the arguments so far
	refused   bool    // the rest of this command is thrown away
	skip      int     // bytes to throw away

	args     [][]byte
	requests []Request
}

type place struct{ offset, size int32 } // from the command's start

// Read reads once, and returns the requests that are now complete. They are
// valid until the next call.
func (p *Parser) Read(r io.Reader) ([]Request, error) {
	p.makeRoom()
	n, err := r.Read(p.buf[len(p.buf):cap(p.buf)])
	p.buf = p.buf[:len(p.buf)+n]
	p.filled = len(p.buf) == cap(p.buf)
	for p.pos < len(p.buf) && p.step() {
		if p.remaining == 0 || p.refused {
			p.start = p.pos
		}
	}
	if n > 0 {
		err = nil // it will come again
	}
	return p.requests, err
}

func (p *Parser) makeRoom() {
	clear(p.args)
	clear(p.requests)
	p.args, p.requests = p.args[:0], p.requests[:0]
	if cap(p.args) > busyBuffer/4 && p.remaining == 0 {
		p.args, p.places = nil, nil
	}
	rest, size := p.buf[p.start:], cap(p.buf)
	switch {
	case len(rest) == size || p.filled && size < busyBuffer:
		size = min(max(2*size, minBuffer), max(p.MaxCommand+maxLine, size+1))
	case size > busyBuffer && len(rest) < busyBuffer/2:
		size = busyBuffer
	}
	if size != cap(p.buf) {
		p.buf = append(make([]byte, 0, size), rest...)
	} else if p.start > 0 {
		p.buf = append(p.buf[:0], rest...)
	}
	p.start, p.pos = 0, p.pos-p.start
}

// step parses one header or argument, and reports whether it could.
func (p *Parser) step() bool {
	switch {
	case p.skip > 0:
		n := min(p.skip, len(p.buf)-p.pos)
		p.pos, p.skip = p.pos+n, p.skip-n
		return true
	case p.remaining > 0:
		return p.argument()
	case p.buf[p.pos] != '*':
		return p.inline()
	case p.whole():
		return true
	}
	count, next, ok := p.header("invalid multibulk length")
	if !ok {
		return false
	}
	if count > MaxArgs {
		return p.fatal(fmt.Sprintf("invalid multibulk length: a command may have %d arguments", MaxArgs))
	}
	p.pos, p.remaining, p.places, p.refused = next, int(max(count, 0)), p.places[:0], false
	return true
}

// whole takes the usual command, a small and sound one that has all arrived, in one pass.
// It leaves any other to step.
func (p *Parser) whole() bool {
	buf, args := p.buf[:min(len(p.buf), p.pos+p.MaxCommand)], p.args
	count, at := shortNumber(buf, p.pos, '*')
	if count <= 0 {
		return false
	}
	for range count {
		size, start := shortNumber(buf, at, '$')
		end := start + size
		if size < 0 || size > p.MaxArg || end+2 > len(buf) || buf[end] != '\r' || buf[end+1] != '\n' {
			clear(args[len(p.args):])
			return false
		}
		args, at = append(args, buf[start:end:end]), end+2
	}
	p.requests = append(p.requests, Request{Args: args[len(p.args):len(args):len(args)]})
	p.args, p.pos, p.refused = args, at, false
	return true
}

// shortNumber reads a header of a kind with up to four digits, or returns -1.
func shortNumber(buf []byte, at int, kind byte) (n, next int) {
	line := buf[at:min(at+len("$9999\r\n"), len(buf))]
	i := 1
	for ; i < len(line) && line[i]-'0' <= 9; i++ {
		n = n*10 + int(line[i]-'0')
	}
	if i == 1 || i+2 > len(line) || line[0] != kind || line[i] != '\r' || line[i+1] != '\n' || i > 2 && line[1] == '0' {
		return -1, 0
	}
	return n, at + i + 2
}

// header reads the number on the line at pos, and returns where the line ends.
func (p *Parser) header(complaint string) (n int64, next int, ok bool) {
	line := p.buf[p.pos+1 : min(p.pos+maxHeader, len(p.buf))]
	for i, b := range line {
		if b != '\n' {
			continue
		}
		if i > 0 && line[i-1] == '\r' {
			n, ok = ParseInt(line[:i-1])
		}
		return n, p.pos + i + 2, ok || p.fatal(complaint)
	}
	return 0, 0, len(line) == maxHeader-1 && p.fatal(complaint)
}

func (p *Parser) argument() bool {
	if p.buf[p.pos] != '$' {
		return p.fatal(fmt.Sprintf("expected '$', got '%c'", p.buf[p.pos]))
	}
	length, at, ok := p.header("invalid bulk length")
	if !ok {
		return false
	}
	if length < 0 || length > maxSkipped {
		return p.fatal("invalid bulk length")
	}
	size := int(length)
	if !p.refused && size > p.MaxArg {
		p.refuse(fmt.Sprintf("ERR an argument of %d bytes is too large: the limit is %d, set by max_entry_size", size, p.MaxArg))
	} else if !p.refused && at+size-p.start > p.MaxCommand {
		p.refuse(fmt.Sprintf("ERR the command is too large: the limit is %d bytes", p.MaxCommand))
	}
	if p.refused {
		p.pos, p.skip = at, size+2
		p.remaining--
		return true
	}
	end := at + size
	if end+2 > len(p.buf) {
		return false
	}
	if p.buf[end] != '\r' || p.buf[end+1] != '\n' {
		return p.fatal("an argument is longer than its stated length")
	}
	p.places = append(p.places, place{int32(at - p.start), int32(size)})
	p.pos = end + 2
	if p.remaining--; p.remaining == 0 {
		first, command := len(p.args), p.buf[p.start:]
		for _, pl := range p.places {
			p.args = append(p.args, command[pl.offset:pl.offset+pl.size:pl.offset+pl.size])
		}
		p.requests = append(p.requests, Request{Args: p.args[first:len(p.args):len(p.args)]})
	}
	return true
}

func (p *Parser) inline() bool {
	rest := p.buf[p.pos:]
	end := bytes.IndexByte(rest[:min(len(rest), maxLine)], '\n')
	if end < 0 {
		return len(rest) >= maxLine && p.fatal("too big inline request")
	}
	args, ok := splitInline(rest[:end])
	if !ok {
		return p.fatal("unbalanced quotes in request")
	}
	if p.pos += end + 1; len(args) > 0 {
		p.requests = append(p.requests, Request{Args: args})
	}
	return true
}

func (p *Parser) refuse(text string) {
	p.refused = true
	p.requests = append(p.requests, Request{Refusal: text})
}

// fatal always returns false.
func (p *Parser) fatal(text string) bool {
	p.requests = append(p.requests, Request{Refusal: "ERR Protocol error: " + text, Fatal: true})
	return false
}

// ParseInt reads a number as Redis does: no plus sign, spaces or leading zeros.
func ParseInt(text []byte) (int64, bool) {
	digits, negative := text, len(text) > 0 && text[0] == '-'
	if negative {
		digits = text[1:]
	}
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var n uint64
	for _, d := range digits {
		if d < '0' || d > '9' {
			return 0, false
		}
		n = n*10 + uint64(d-'0')
	}
	if negative {
		return -int64(n), n <= -math.MinInt64
	}
	return int64(n), n <= math.MaxInt64
}
