package websocket

import "context"

func (r *request) parseAuth(args *arguments) *problem {
	user, password := args.get("user"), args.get("password")
	if !user.isString() || !password.isString() {
		return badRequest(`"user" and "password" must be strings`)
	}
	r.user, r.password = string(user.unquote()), string(password.unquote())
	return nil
}

// logIn can take seconds, and later requests wait for it.
func (c *client) logIn(ctx context.Context, r *request) error {
	if len(c.liveSubscriptions()) > 0 && c.pump.Broker.NeedsLogin() {
		return badRequest("log in before subscribing")
	}
	// A request that has been read is answered even during a shutdown.
	return c.link.socket.Login(context.WithoutCancel(ctx), r.user, r.password)
}
