package fieldjson

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

// longestEntry is the largest entry that a broker can allow, in base64.
const longestEntry = 384 << 20

// Position is where an entry stands in a Reader's input.
type Position struct {
	// Line is its first line and LastLine its last, counted from 1. A line ends in LF, CRLF or CR.
	Line, LastLine int
	// Item counts from 1 within an array of entries, and is 0 outside one.
	Item int
}

func (p Position) String() string {
	if p.Item > 0 {
		return fmt.Sprintf("line %d, item %d", p.Line, p.Item)
	}
	return fmt.Sprintf("line %d", p.Line)
}

// Reader reads entries one after another, each as for [Parse] and on any number of lines. An array
// that starts with an entry is a list of them. It holds one entry at a time, and waits for nothing beyond its last line.
type Reader struct {
	in       *bufio.Reader
	line     int
	previous byte // the latest that was taken
	items    int  // how many of an open list have been read, or 0
	text     []byte
}

// NewReader reads UTF-8.
func NewReader(r io.Reader) *Reader { return &Reader{in: bufio.NewReaderSize(r, 64<<10), line: 1} }

// Next returns an entry's names and values, or io.EOF after the last. Any other error names its position.
func (r *Reader) Next() (fields [][]byte, at Position, err error) {
	r.text = r.text[:0]
	if err = r.split(&at); err == nil {
		fields, err = Parse(r.text)
	}
	if err == nil && at.Item == 0 {
		err = r.checkRestOfLine()
	}
	if at.LastLine = r.line; err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s: %w", at, err)
	}
	return fields, at, err
}

// checkRestOfLine refuses an entry that a misplaced bracket has ended early. Only another entry may follow on its line.
func (r *Reader) checkRestOfLine() error {
	for {
		next, err := r.in.Peek(1)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case next[0] == ' ' || next[0] == '\t':
			r.take(next[0])
		case strings.IndexByte("\r\n{[", next[0]) >= 0 || r.atByteOrderMark():
			return nil
		default:
			return errAfterEnd
		}
	}
}

// split copies the next entry to r.text.
func (r *Reader) split(at *Position) error {
	for {
		c, err := r.peek(at)
		switch {
		case r.items > 0 && errors.Is(err, io.EOF):
			return errors.New("the input ends before the array's closing bracket")
		case err != nil:
			return err
		case r.items > 0 && c == ']':
			r.take(c)
			r.items = 0
		case r.items > 0 && c == ',':
			r.take(c)
			r.items++
			at.Item = r.items
			return r.copyEntry(at)
		case r.items > 0:
			return fmt.Errorf("expected a comma or a closing bracket after item %d", r.items)
		case c != '[':
			return r.copyEntry(at)
		default:
			if empty, err := r.openArray(at); !empty {
				return err
			}
		}
	}
}

// openArray copies a list's first entry, or all of a flat array of names and values.
func (r *Reader) openArray(at *Position) (empty bool, _ error) {
	r.take('[')
	first := Position{Item: 1}
	switch c, _ := r.peek(&first); c { // copyRest meets an error again
	case ']':
		r.take(c)
		return true, nil
	case '{', '[':
		err := r.copyEntry(&first)
		if _, isName := cutBase64(r.text); err != nil || !isName {
			*at, r.items = first, 1
			return false, err
		}
	}
	r.text = append([]byte{'['}, r.text...)
	return false, r.copyRest()
}

func (r *Reader) copyEntry(at *Position) error {
	c, err := r.peek(at)
	if errors.Is(err, io.EOF) {
		return errEndsEarly
	} else if err != nil {
		return err
	} else if c != '{' && c != '[' {
		return fmt.Errorf(`expected a JSON object such as {"sku":"A-7"}, got %q`, []byte{c})
	}
	r.take(c)
	r.text = append(r.text, c)
	return r.copyRest()
}

// copyRest copies up to the bracket that closes the one which r.text starts with. It stops early
// where a line has been cut short, so that the following lines are not waited for. Parse then says what is wrong.
func (r *Reader) copyRest() error {
	last, inString, escaped := r.text[len(r.text)-1], false, false
	for depth := 1; depth > 0; {
		c, err := r.in.ReadByte()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if len(r.text) == longestEntry {
			return errors.New("it is longer than any entry can be")
		} else if c == 0 {
			return errors.New("it has a zero byte; save it as UTF-8, or as UTF-16 with a byte order mark")
		}
		r.count(c)
		r.text = append(r.text, c)
		switch {
		case inString && c < ' ':
			return nil
		case inString:
			inString, escaped = escaped || c != '"', !escaped && c == '\\'
		case isSpace(c):
			continue
		case c == '"':
			inString = true
		case c == '}' || c == ']':
			depth--
		case (c == '{' || c == '[') && strings.IndexByte("[,:", last) < 0:
			return nil
		case c == '{' || c == '[':
			depth++
		}
		last = c
	}
	return nil
}

var byteOrderMark = []byte("\ufeff")

// atByteOrderMark waits for further bytes only if the next one could start a mark.
func (r *Reader) atByteOrderMark() bool {
	next, _ := r.in.Peek(1) // the next read meets an error again
	if len(next) > 0 && next[0] == byteOrderMark[0] {
		next, _ = r.in.Peek(len(byteOrderMark))
	}
	return bytes.Equal(next, byteOrderMark)
}

// peek returns the next byte that is not white space, and sets at.Line to its line. It skips
// byte order marks too, which remain where files were joined.
func (r *Reader) peek(at *Position) (byte, error) {
	for {
		at.Line = r.line
		next, err := r.in.Peek(1)
		if err != nil {
			return 0, err
		}
		c := next[0]
		if isSpace(c) {
			r.take(c)
			continue
		} else if !r.atByteOrderMark() {
			return c, nil
		}
		_, _ = r.in.Discard(len(byteOrderMark)) // it is in the buffer
	}
}

// take consumes the byte that peek has returned.
func (r *Reader) take(c byte) {
	_, _ = r.in.Discard(1) // it is in the buffer
	r.count(c)
}

func (r *Reader) count(c byte) {
	if c == '\r' || c == '\n' && r.previous != '\r' {
		r.line++
	}
	r.previous = c
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
