// Package protocol reads RESP requests and writes RESP2 and RESP3 replies.
// Of Weir's packages, it may import only broker and core.
package protocol

import (
	"bytes"
	"fmt"
	"math"

	"github.com/weirmq/weir/broker"
)

const (
	// MaxArgs is the most arguments in a command.
	MaxArgs = 1 << 21
	// maxLine is the longest inline command.
	maxLine = 64 << 10
	// maxHeader is longer than any "*count" or "$length" line.
	maxHeader = 32
	// maxSkipped is the longest refused argument that is skipped. A longer one ends the connection.
	maxSkipped = 512 << 20
	// maxKeptArgs is the largest list of arguments that is reused for the next read.
	maxKeptArgs = 64 << 10
)

// Request is a command, or the reason why part of the input was refused.
type Request struct {
	Args [][]byte
	// Refusal is the text of an error reply. If Fatal, nothing more can be read.
	Refusal string
	Fatal   bool
}

// Parser parses one connection's input. Its memory grows with the bytes that arrive, not with the lengths that
// headers claim.
type Parser struct {
	// MaxArg and MaxCommand are limits in bytes.
	MaxArg, MaxCommand int

	buf        []byte // the input, during Read
	start, pos int    // offsets in buf of the unfinished command, and of the first byte not yet parsed

	remaining int     // arguments yet to come
	places    []place // of the arguments so far
	declared  int     // the command's length up to the end of an argument that has not all arrived, or 0
	refused   bool    // the rest of this command is thrown away
	skip      int     // bytes to throw away

	args     [][]byte
	requests []Request
}

type place struct{ offset, size int32 } // from the command's start

// Read reads once from in, and returns the requests that are now complete. They refer to in's memory, and are valid
// until the next call.
func (p *Parser) Read(in *broker.Input) ([]Request, error) {
	clear(p.args)
	clear(p.requests)
	p.args, p.requests = p.args[:0], p.requests[:0]
	if cap(p.args) > maxKeptArgs && p.remaining == 0 {
		p.args, p.places = nil, nil
	}
	in.Declared = p.declared
	if err := in.Fill(p.MaxCommand + maxLine); err != nil {
		return nil, err
	}
	p.buf, p.declared = in.Bytes(), 0
	for p.pos < len(p.buf) && p.step() {
		if p.remaining == 0 || p.refused {
			p.start = p.pos
		}
	}
	in.Cut(p.start)
	p.buf, p.start, p.pos = nil, 0, p.pos-p.start
	return p.requests, nil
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
	case p.smallCommand():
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

// smallCommand is the fast path. It parses a small, valid command that has arrived completely, and reports false
// for any other input.
func (p *Parser) smallCommand() bool {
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

// shortNumber reads a header that starts with kind and has up to four digits. It returns -1 for anything else.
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
func (p *Parser) header(invalid string) (n int64, next int, ok bool) {
	line := p.buf[p.pos+1 : min(p.pos+maxHeader, len(p.buf))]
	for i, b := range line {
		if b != '\n' {
			continue
		}
		if i > 0 && line[i-1] == '\r' {
			n, ok = ParseInt(line[:i-1])
		}
		return n, p.pos + i + 2, ok || p.fatal(invalid)
	}
	return 0, 0, len(line) == maxHeader-1 && p.fatal(invalid)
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
		p.declared = end + 2 - p.start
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

// fatal queues a protocol error. It always returns false, so that a parsing step can return its result.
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
