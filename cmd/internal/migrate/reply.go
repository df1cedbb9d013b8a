package migrate

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/weirmq/weir/core"
)

const (
	maxBulk  = 1 << 30
	maxDepth = 16
)

var errMalformed = errors.New("its reply is not one that Redis would give")

// value is a reply. A null is the zero value.
type value struct {
	text  string
	items []value
}

func (v value) at(i int) value {
	if i < len(v.items) {
		return v.items[i]
	}
	return value{}
}

// get returns the value that follows name in a list of names and values.
func (v value) get(name string) value {
	for i := 0; i < len(v.items); i += 2 {
		if v.items[i].text == name {
			return v.at(i + 1)
		}
	}
	return value{}
}

func (v value) numberOr(absent int64) int64 {
	if n, err := strconv.ParseInt(v.text, 10, 64); err == nil {
		return n
	}
	return absent
}

func (v value) id() core.ID {
	id, _ := core.ParseID(v.text) // an absent one is 0-0
	return id
}

func (v value) texts() (texts []string) {
	for _, item := range v.items {
		texts = append(texts, item.text)
	}
	return texts
}

// receive returns the next reply, and the first error reply at any depth within it.
func (c *conn) receive() (value, error) {
	if err := c.w.Flush(); err != nil {
		return value{}, c.fail(err)
	}
	return c.value(0)
}

func (c *conn) value(depth int) (v value, _ error) {
	kind, text, n, err := c.header()
	switch {
	case err != nil || n < 0:
		return v, err
	case depth > maxDepth:
		return v, c.fail(errMalformed)
	case kind == '$':
		text, err = c.body(nil, n)
		return value{text: string(bytes.TrimSuffix(text, []byte("\r\n")))}, err
	case kind != '*':
		return value{text: string(text)}, nil
	}
	for ; n > 0 && c.broken == nil; n-- {
		item, failure := c.value(depth + 1)
		v.items, err = append(v.items, item), cmp.Or(err, failure)
	}
	return v, cmp.Or(c.broken, err)
}

// header reads a line, whose text is valid until the next read. n is the length of a
// string or list.
func (c *conn) header() (kind byte, text []byte, n int, _ error) {
	if c.broken != nil {
		return 0, nil, 0, c.broken
	}
	line, err := c.r.ReadSlice('\n')
	if err != nil {
		return 0, nil, 0, c.fail(err)
	}
	switch kind, text = line[0], bytes.TrimSuffix(line[1:], []byte("\r\n")); kind {
	case '-':
		return 0, nil, 0, serverError{c, string(text)}
	case '+', ':':
		return kind, text, 0, nil
	case '$', '*':
		if n, err = strconv.Atoi(string(text)); err == nil && n <= maxBulk {
			return kind, nil, n, nil
		}
	}
	return 0, nil, 0, c.fail(errMalformed)
}

// body appends a string of n bytes and its line end.
func (c *conn) body(dst []byte, n int) ([]byte, error) {
	start := len(dst)
	dst = slices.Grow(dst, n+2)[:start+n+2]
	if _, err := io.ReadFull(c.r, dst[start:]); err != nil {
		return nil, c.fail(err)
	}
	return dst, nil
}

// expect reads the header of a string or list.
func (c *conn) expect(want byte) (int, error) {
	kind, _, n, err := c.header()
	if err == nil && (kind != want || n < 0) {
		err = c.fail(errMalformed)
	}
	return n, err
}

// entry reads one entry of an XRANGE reply, and appends its fields to buffer without decoding them.
func (c *conn) entry(buffer []byte) (e entry, _ []byte, err error) {
	if _, err = c.expect('*'); err != nil {
		return e, buffer, err
	}
	id, err := c.value(maxDepth)
	if e.id = id.id(); err == nil {
		e.fields.count, err = c.expect('*')
	}
	start := len(buffer)
	for i := 0; i < e.fields.count && err == nil; i++ {
		var n int
		if n, err = c.expect('$'); err == nil {
			buffer, err = c.body(appendHeader(buffer, '$', n), n)
			e.size += int64(n)
		}
	}
	if err != nil {
		return e, nil, c.fail(err)
	}
	e.fields.bytes = buffer[start:]
	return e, buffer, nil
}
