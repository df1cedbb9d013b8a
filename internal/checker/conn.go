package checker

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/internal/resptest"
)

// conn speaks RESP2. Unlike a [resptest.Conn], it expects its server to die.
type conn struct {
	net.Conn
	reader   *bufio.Reader
	patience time.Duration
}

func dial(addr string, patience time.Duration) (*conn, error) {
	socket, err := net.DialTimeout("tcp", addr, patience)
	if err != nil {
		return nil, err
	}
	return &conn{socket, bufio.NewReader(socket), patience}, nil
}

// ask is exchange on a connection of its own.
func (c *Checker) ask(addr string, commands [][]string) ([]resptest.Value, error) {
	conn, err := dial(addr, c.opts.Patience)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.exchange(commands)
}

// exchange sends the commands at once, and returns a reply for each.
func (c *conn) exchange(commands [][]string) ([]resptest.Value, error) {
	var out []byte
	for _, words := range commands {
		out = resptest.Encode(out, words...)
	}
	if err := c.SetDeadline(time.Now().Add(c.patience)); err != nil {
		return nil, err
	}
	if _, err := c.Write(out); err != nil {
		return nil, err
	}
	return c.readValues(len(commands))
}

func (c *conn) readValues(n int) (values []resptest.Value, err error) {
	values = make([]resptest.Value, n)
	for i := 0; i < n && err == nil; i++ {
		values[i], err = c.readValue()
	}
	return values, err
}

func (c *conn) readValue() (v resptest.Value, err error) {
	line, err := c.reader.ReadString('\n')
	if err != nil {
		return v, err
	}
	v.Kind, v.Text = line[0], strings.TrimSuffix(line[1:], "\r\n")
	if v.Kind == '+' || v.Kind == '-' || v.Kind == ':' {
		return v, nil
	}
	n, err := strconv.Atoi(v.Text)
	switch {
	case err != nil || v.Kind != '$' && v.Kind != '*':
		err = fmt.Errorf("malformed reply %q", line)
	case n < 0:
		v.Null = true
	case v.Kind == '*':
		v.Items, err = c.readValues(n)
	default:
		text := make([]byte, n+2)
		_, err = io.ReadFull(c.reader, text)
		v.Text = string(text[:n])
	}
	return v, err
}
