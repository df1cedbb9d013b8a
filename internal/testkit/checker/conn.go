package checker

import (
	"bufio"
	"net"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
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
func ask(addr string, patience time.Duration, commands [][]string) ([]resptest.Value, error) {
	conn, err := dial(addr, patience)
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
	values := make([]resptest.Value, len(commands))
	var err error
	for i := 0; i < len(values) && err == nil; i++ {
		values[i], err = resptest.Read(c.reader)
	}
	return values, err
}
