package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

var errBadConnect = &protocol.Error{Text: "Parser Error"}

// options has the settings of a CONNECT that Weir uses.
type options struct {
	Verbose      bool `json:"verbose"`
	Pedantic     bool `json:"pedantic"`
	Echo         bool `json:"echo"`
	Headers      bool `json:"headers"`
	NoResponders bool `json:"no_responders"`
}

func (c *conn) setOptions(connect []byte) error {
	if json.Unmarshal(connect, &c.options) != nil {
		return errBadConnect
	} else if c.options.NoResponders && !c.options.Headers {
		return &protocol.Error{Text: "no responders requires headers support"}
	}
	c.mu.Lock()
	c.headers = c.options.Headers
	c.mu.Unlock()
	c.confirm(c.commit)
	return nil
}

// admit decides who the client is, if op is its first operation. A login can take seconds.
func (c *conn) admit(ctx context.Context, op *protocol.Op) (err error) {
	if c.user != nil {
		return nil
	}
	if op.Kind == protocol.Connect {
		var given struct {
			User     string `json:"user"`
			Password string `json:"pass"`
			Token    string `json:"auth_token"`
		}
		if json.Unmarshal(op.Payload, &given) != nil {
			return errBadConnect
		}
		if password := cmp.Or(given.Password, given.Token); password != "" {
			err = c.socket.Login(ctx, given.User, password)
		}
	}
	switch {
	case errors.Is(err, broker.ErrLoginsBusy):
		return &protocol.Error{Text: "Authentication Timeout"} // clients try again after this text
	case errors.Is(err, broker.ErrNoRoom):
		return &protocol.Error{Text: "maximum connections exceeded"}
	case err != nil || c.socket.User().MayEnter() != nil:
		return &protocol.Error{Text: "Authorization Violation"}
	}
	c.user = c.socket.User()
	return nil
}
