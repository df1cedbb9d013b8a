package server

import (
	"cmp"
	"errors"

	"github.com/weirmq/weir/adapters/internal/resp/handshake"
)

func auth(c *client, args [][]byte) error {
	return handshake.Auth(&c.out.Writer, c.server.b, args[1:], c.login)
}

func hello(c *client, args [][]byte) error {
	if len(args) > 1 {
		if _, err := integerOr(args[1], "ERR Protocol version is not an integer or out of range"); err != nil {
			return err
		}
	}
	h, err := handshake.ParseHello(args[1:], c.out.V3)
	if errors.Is(err, handshake.ErrSyntax) && !c.server.b.NeedsLogin() { // with users, the option may be a password
		return failf("ERR Syntax error in HELLO option '%.128s'", h.BadOption)
	} else if err == nil && h.Credentials != nil {
		err = c.login(*h.Credentials)
	}
	if err != nil {
		return err
	}
	return h.Accept(&c.out.Writer, c.conn, c.id, &c.name, "mode", "standalone", "role", "master")
}

// login checks a password. That can take seconds, so it is refused inside EXEC, which holds the shard's lock.
func (c *client) login(given handshake.Credentials) error {
	changesSubscriber := c.subscriptionCount() > 0 && given.User != c.userName()
	if c.server.b.NeedsLogin() && (c.executing || changesSubscriber) {
		return failure("ERR a login cannot be part of a transaction, or change the user of subscriptions")
	}
	err := given.Login(c.ctx, c.server.b, c.conn)
	if errors.Is(err, handshake.ErrNoRoom) {
		c.closing.Store(true)
	}
	return err
}

func (c *client) userName() string { return cmp.Or(c.conn.User().Name(), handshake.DefaultUser) }
