package server

import (
	"context"
	"errors"

	"github.com/weirmq/weir/adapters/internal/resp/handshake"
)

// maxRefusals is how many requests may be refused before a client that has not logged in is disconnected.
const maxRefusals = 500

func (c *client) countRefusal() {
	if c.conn.User().MayEnter() != nil {
		c.refusals++
		c.closing = c.closing || c.refusals >= maxRefusals
	}
}

// attempt is a login. Checking a password can take seconds, so it is done outside the broker's lock, before the
// AUTH or HELLO that asks for it runs.
type attempt struct {
	handshake.Credentials
	made bool
	err  error
}

func newAttempt(user, password []byte) *attempt {
	return &attempt{Credentials: handshake.Credentials{User: string(user), Password: string(password)}}
}

// attemptOf returns the login that a request asks for, or nil.
func attemptOf(args [][]byte) *attempt {
	switch {
	case len(args) == 2 && is(args[0], "AUTH"):
		return newAttempt([]byte(handshake.DefaultUser), args[1])
	case len(args) == 3 && is(args[0], "AUTH"):
		return newAttempt(args[1], args[2])
	case len(args) < 5 || !is(args[0], "HELLO") || string(args[1]) != "2" && string(args[1]) != "3":
		return nil
	}
	for rest := args[2:]; len(rest) > 2; rest = rest[2:] { // past any SETNAME
		if is(rest[0], "AUTH") {
			return newAttempt(rest[1], rest[2])
		}
	}
	return nil
}

// awaitsLogin reports whether a request must wait for makeAttempt.
func (c *client) awaitsLogin(args [][]byte) bool {
	if c.attempt == nil && c.multi == nil && c.server.b.NeedsLogin() {
		if c.attempt = attemptOf(args); c.attempt != nil && c.subscriptions() > 0 && c.attempt.User != c.userName() {
			c.attempt = nil // its subscriptions are the present user's
		}
	}
	return c.attempt != nil && !c.attempt.made
}

func (c *client) makeAttempt(ctx context.Context, a *attempt) {
	if !a.made {
		a.made, a.err = true, a.Login(ctx, c.server.b, c.conn)
	}
}

// loggedIn returns the result of the login that the running command asks for.
func (c *client) loggedIn(given handshake.Credentials) error {
	switch {
	case c.attempt != nil:
		c.closing = c.closing || errors.Is(c.attempt.err, handshake.ErrNoRoom)
		return c.attempt.err
	case c.server.b.NeedsLogin():
		return failure("ERR a login cannot be part of a transaction, or change the user of subscriptions")
	case given.User != handshake.DefaultUser:
		return handshake.ErrWrongPass
	}
	return nil
}

func (c *client) userName() string {
	if name := c.conn.User().Name(); name != "" {
		return name
	}
	return handshake.DefaultUser
}

func auth(c *client, args [][]byte) error {
	return handshake.Auth(&c.out.Writer, c.server.b, args[1:], c.loggedIn)
}
