package checker

import (
	"bufio"
	"context"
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

func dial(addr string, opts Options) (*conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), opts.Patience)
	defer cancel()
	socket, err := opts.Network.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	return &conn{socket, bufio.NewReader(socket), opts.Patience}, nil
}

// ask is exchange on a connection of its own.
func ask(addr string, opts Options, commands [][]string) ([]resptest.Value, error) {
	conn, err := dial(addr, opts)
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
