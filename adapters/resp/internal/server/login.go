package server

import (
	"context"
	"errors"

	"github.com/weirmq/weir/broker"
)

// defaultUser is who a password without a name is for, and who everybody is without users.
const defaultUser = "default"

// maxRefusals is how many a client gets before it has logged in.
const maxRefusals = 500

func (c *client) countRefusal() {
	if c.conn.User().MayEnter() != nil {
		c.refusals++
		c.closing = c.closing || c.refusals >= maxRefusals
	}
}

// attempt is a login. It can take seconds, so it is made outside the broker, ahead of the
// command that asks for it.
type attempt struct {
	name, password string
	made           bool
	err            error
}

// attemptOf returns the login that a request asks for, or nil.
func attemptOf(args [][]byte) *attempt {
	switch {
	case len(args) == 2 && is(args[0], "AUTH"):
		return &attempt{name: defaultUser, password: string(args[1])}
	case len(args) == 3 && is(args[0], "AUTH"):
		return &attempt{name: string(args[1]), password: string(args[2])}
	case len(args) < 5 || !is(args[0], "HELLO") || string(args[1]) != "2" && string(args[1]) != "3":
		return nil
	}
	for rest := args[2:]; len(rest) > 2; rest = rest[2:] { // past any SETNAME
		if is(rest[0], "AUTH") {
			return &attempt{name: string(rest[1]), password: string(rest[2])}
		}
	}
	return nil
}

// awaitsLogin reports whether a request must wait for makeAttempt.
func (c *client) awaitsLogin(args [][]byte) bool {
	if c.attempt == nil && c.multi == nil && c.server.b.NeedsLogin() {
		if c.attempt = attemptOf(args); c.attempt != nil && c.subscriptions() > 0 && c.attempt.name != c.userName() {
			c.attempt = nil // its subscriptions are the present user's
		}
	}
	return c.attempt != nil && !c.attempt.made
}

func (c *client) makeAttempt(ctx context.Context, a *attempt) {
	if !a.made {
		a.made, a.err = true, c.conn.Login(ctx, a.name, a.password)
	}
}

// loggedIn returns how the login that the running command asks for has gone.
func (c *client) loggedIn(name []byte) error {
	switch {
	case c.attempt != nil && errors.Is(c.attempt.err, broker.ErrNoRoom):
		c.closing = true
		return failure("ERR max number of clients reached")
	case c.attempt != nil:
		return c.attempt.err
	case c.server.b.NeedsLogin():
		return failure("ERR a login cannot be part of a transaction, or change the user of subscriptions")
	case string(name) != defaultUser:
		return broker.ErrBadLogin
	}
	return nil
}

func (c *client) userName() string {
	if name := c.conn.User().Name(); name != "" {
		return name
	}
	return defaultUser
}

func auth(c *client, args [][]byte) error {
	if len(args) > 3 {
		return errSyntax
	} else if len(args) == 2 && !c.server.b.NeedsLogin() {
		return failure("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	c.out.OK()
	return c.loggedIn(args[1])
}
