// Package resptest is a bare RESP client for tests. It hides nothing of a
// reply's shape, so that two servers can be compared exactly. It is for tests, and may import any package.
package resptest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"
)

// patience is how long a reply may take.
const patience = 60 * time.Second

// Value is a reply.
type Value struct {
	// Kind is the reply's first byte on the wire.
	Kind byte
	// Text is a scalar's content. It is "-1" for RESP2's nulls, which set Null.
	Text string
	Null bool
	// Items is a list's content, or a map's keys and values in turn.
	Items []Value
}

// String shows a reply on one line: "bulk" +status -error :number ,double [array]
// {map} ~[set] >[push] ="text", and the nulls $-1, *-1 and _.
func (v Value) String() string {
	switch {
	case v.Null || strings.IndexByte("+-:,#(", v.Kind) >= 0:
		return string(v.Kind) + v.Text
	case v.Kind == '$':
		return strconv.Quote(v.Text)
	case v.Kind == '=':
		return "=" + strconv.Quote(v.Text)
	}
	items := make([]string, len(v.Items))
	for i, item := range v.Items {
		items[i] = item.String()
	}
	if v.Kind == '%' {
		return "{" + strings.Join(items, " ") + "}"
	}
	return strings.TrimPrefix(string(v.Kind), "*") + "[" + strings.Join(items, " ") + "]"
}

// Get returns the value of a key in a map or a flat list of pairs, or nil.
func (v Value) Get(key string) *Value {
	for i := 0; i+1 < len(v.Items); i += 2 {
		if v.Items[i].Text == key {
			return &v.Items[i+1]
		}
	}
	return nil
}

// Conn is one connection. It is closed when the test ends.
type Conn struct {
	net.Conn
	t      testing.TB
	reader *bufio.Reader
}

// Dial connects, speaking RESP2 until told otherwise.
func Dial(t testing.TB, addr string) *Conn {
	t.Helper()
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &Conn{conn, t, bufio.NewReader(conn)}
}

// Encode appends a command as it goes on the wire.
func Encode(dst []byte, args ...string) []byte {
	dst = fmt.Appendf(dst, "*%d\r\n", len(args))
	for _, arg := range args {
		dst = fmt.Appendf(dst, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return dst
}

// Send writes a command without waiting for its reply.
func (c *Conn) Send(args ...string) {
	c.t.Helper()
	c.SendRaw(string(Encode(nil, args...)))
}

// SendRaw writes bytes as they are.
func (c *Conn) SendRaw(text string) {
	c.t.Helper()
	if _, err := io.WriteString(c.Conn, text); err != nil {
		c.t.Fatal(err)
	}
}

// Do sends a command and returns its reply.
func (c *Conn) Do(args ...string) Value {
	c.t.Helper()
	c.Send(args...)
	return c.Receive()
}

// Expect sends a command, split at spaces, and checks its reply as String shows it.
func (c *Conn) Expect(command, want string) {
	c.t.Helper()
	if got := c.Do(strings.Fields(command)...).String(); got != want {
		c.t.Fatalf("%s\n got %s\nwant %s", command, got, want)
	}
}

// ExpectNext checks the next reply as String shows it.
func (c *Conn) ExpectNext(want string) {
	c.t.Helper()
	if got := c.Receive().String(); got != want {
		c.t.Fatalf("\n got %s\nwant %s", got, want)
	}
}

// Receive returns the next reply, and ends the test if there is none.
func (c *Conn) Receive() Value {
	c.t.Helper()
	v, err := c.Next()
	if err != nil {
		c.t.Fatal(err)
	}
	return v
}

// Next returns the next reply. It may be called from any goroutine.
func (c *Conn) Next() (Value, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return Value{}, err
	}
	return Read(c.reader)
}

// Read returns the next reply in r.
func Read(r *bufio.Reader) (Value, error) {
	line, err := r.ReadString('\n')
	if err != nil {
		return Value{}, err
	}
	v := Value{Kind: line[0], Text: strings.TrimSuffix(line[1:], "\r\n")}
	if v.Null = v.Kind == '_'; v.Null || strings.IndexByte("+-:,#(", v.Kind) >= 0 {
		return v, nil
	}
	n, err := strconv.Atoi(v.Text)
	if err != nil || strings.IndexByte("$=*%~>", v.Kind) < 0 {
		return v, fmt.Errorf("malformed reply %q", line)
	}
	if v.Null = n < 0; v.Null {
		return v, nil
	}
	if v.Kind == '$' || v.Kind == '=' {
		text := make([]byte, n+2)
		_, err := io.ReadFull(r, text)
		v.Text = string(text[:n])
		return v, err
	}
	if v.Text = ""; v.Kind == '%' {
		n *= 2
	}
	v.Items = make([]Value, n)
	for i := range v.Items {
		if v.Items[i], err = Read(r); err != nil {
			break
		}
	}
	return v, err
}
