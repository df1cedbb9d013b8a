package sentinel

import (
	"errors"
	"strings"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
)

const (
	defaultUser  = "default"
	errWrongPass = failure("WRONGPASS invalid username-password pair or user is disabled.")
)

func (c *client) login(user, password string) error {
	switch err := c.conn.Login(c.ctx, user, password); {
	case errors.Is(err, broker.ErrBadLogin), !c.b.NeedsLogin() && user != defaultUser:
		return errWrongPass
	case errors.Is(err, broker.ErrNoRoom):
		c.closing = true
		return failure("ERR max number of clients reached")
	case err != nil:
		return failf("ERR %v", err)
	}
	return nil
}

func (c *client) auth(args []string) error {
	if len(args) == 1 && !c.b.NeedsLogin() {
		return failure("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	} else if len(args) == 1 {
		args = []string{defaultUser, args[0]}
	}
	err := c.login(args[0], args[1])
	if err == nil {
		c.out.OK()
	}
	return err
}

func (c *client) hello(args []string) error {
	v3, label := c.out.V3, c.label
	if len(args) > 0 {
		if args[0] != "2" && args[0] != "3" {
			return failure("NOPROTO unsupported protocol version")
		}
		v3, args = args[0] == "3", args[1:]
	}
	var credentials []string
	for len(args) > 0 {
		switch {
		case strings.EqualFold(args[0], "AUTH") && len(args) > 2:
			credentials, args = args[1:3], args[3:]
		case strings.EqualFold(args[0], "SETNAME") && len(args) > 1:
			label, args = args[1], args[2:]
		default:
			return failure("ERR syntax error") // which quotes nothing, since that may be a password
		}
	}
	if credentials != nil {
		if err := c.login(credentials[0], credentials[1]); err != nil {
			return err
		}
	}
	if c.conn.User().MayEnter() != nil {
		return failure("NOAUTH HELLO must be called with the client already authenticated, or with AUTH <user> <pass>")
	}
	c.label, c.out.V3 = label, v3
	version := 2
	if v3 {
		version = 3
	}
	c.out.Map(6).String("server").String("redis").String("version").String(protocol.RedisVersion).String("proto").Count(version).
		String("id").Int(c.id).String("mode").String("sentinel").String("modules").Array(0)
	return nil
}

func (c *client) quit([]string) error {
	c.closing = true
	c.out.OK()
	return nil
}

func (c *client) ping(args []string) error {
	switch {
	case c.muted():
		c.out.Array(2).String("pong").String(append(args, "")[0])
	case len(args) > 0:
		c.out.String(args[0])
	default:
		c.out.Status("PONG")
	}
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

// accept is for what libraries set on every connection. Nothing here lists clients, or has keys to track.
func (c *client) accept([]string) error {
	c.out.OK()
	return nil
}
