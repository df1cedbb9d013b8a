package sentinel

import (
	"errors"

	"github.com/weirmq/weir/adapters/internal/resp/handshake"
)

func (c *client) login(given handshake.Credentials) error {
	err := given.Login(c.ctx, c.b, c.conn)
	c.closing = c.closing || errors.Is(err, handshake.ErrNoRoom)
	return err
}

func (c *client) auth(args []string) error { return handshake.Auth(&c.out, c.b, args, c.login) }

func (c *client) hello(args []string) error {
	h, err := handshake.ParseHello(args, c.out.V3)
	if err == nil && h.Credentials != nil {
		err = c.login(*h.Credentials)
	}
	if err != nil {
		return err
	}
	return h.Accept(&c.out, c.conn, c.id, &c.label, "mode", "sentinel")
}

func (c *client) quit([]string) error {
	c.closing = true
	c.out.OK()
	return nil
}

func (c *client) ping(args []string) error {
	handshake.Ping(&c.out, args, c.onlyListens())
	return nil
}

func (c *client) setName(args []string) error {
	c.label = args[0]
	c.out.OK()
	return nil
}

func (c *client) getName([]string) error {
	if c.label == "" {
		c.out.Null()
	} else {
		c.out.String(c.label)
	}
	return nil
}

// accept answers OK and does nothing. Libraries send CLIENT SETINFO and CLIENT TRACKING on every connection, but
// this port lists no clients and has no keys.
func (c *client) accept([]string) error {
	c.out.OK()
	return nil
}
