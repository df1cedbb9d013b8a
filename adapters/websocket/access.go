package websocket

import (
	"context"
	"errors"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
)

func (r *request) parseAuth(args *arguments) (p *problem) {
	user, password := args.get("user"), args.get("password")
	if !user.isString() || !password.isString() {
		return badRequest(`"user" and "password" must be strings`)
	}
	r.name, r.password = string(user.unquote()), string(password.unquote())
	return nil
}

// logIn can take seconds, and later requests wait for it. An error ends the connection.
func (c *client) logIn(ctx context.Context, r request) error {
	c.mu.Lock()
	subscribed := len(c.subscriptions) > 0
	c.mu.Unlock()
	if subscribed && c.b.NeedsLogin() {
		c.post(errorFrame{ref: r.ref, problem: badRequest("log in before subscribing")}, 0)
	} else if err := c.link.socket.Login(ctx, r.name, r.password); errors.Is(err, broker.ErrNoRoom) {
		return &gorilla.CloseError{Code: gorilla.CloseTryAgainLater, Text: err.Error()}
	} else if err != nil {
		c.post(errorFrame{ref: r.ref, problem: r.explain(err)}, 0)
	} else {
		c.post(okFrame{ref: r.ref}, 0)
	}
	return nil
}

// authorize makes the checks that an op's table has. Some ops make more as they run.
func (r *request) authorize() error {
	switch {
	case r.op.keys == nil:
		return r.user.MayEnter()
	case len(r.settings) > 0:
		return r.user.May(broker.Manage, r.stream)
	}
	for _, fields := range r.entries {
		if err := r.user.MayAppend(r.stream, fields); err != nil {
			return err
		}
	}
	return r.user.May(r.op.right, r.stream)
}
