package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
)

const (
	inboxPrefix = "_INBOX."
	// leastSecret is the length of a token that nobody guesses. Clients' own have 22 bytes.
	leastSecret = 16
)

var errUnauthorized = &protocol.Error{Text: "Authorization Violation"}

// logIn handles a CONNECT's credentials. It can take seconds, so it is called outside a Tx.
func (c *conn) logIn(ctx context.Context, op *protocol.Op) error {
	var given struct {
		User     string `json:"user"`
		Password string `json:"pass"`
		Token    string `json:"auth_token"`
	}
	if json.Unmarshal(op.Payload, &given) != nil {
		return &protocol.Error{Text: "Parser Error"}
	}
	var err error
	if password := cmp.Or(given.Password, given.Token); password != "" {
		err = c.socket.Login(ctx, given.User, password)
	}
	if errors.Is(err, broker.ErrLoginsBusy) {
		return &protocol.Error{Text: "Authentication Timeout"} // after which a client tries again
	} else if errors.Is(err, broker.ErrNoRoom) {
		return &protocol.Error{Text: "maximum connections exceeded"}
	} else if err != nil || c.socket.User().MayEnter() != nil {
		return errUnauthorized
	}
	c.user = c.socket.User()
	return nil
}

// secretOf returns the token of the inbox in which a subject or filter lies, if only those
// who have been told of that can name it, and otherwise "". Answering there needs no right.
func secretOf(subject string) string {
	rest, ok := strings.CutPrefix(subject, inboxPrefix)
	if secret, _, _ := strings.Cut(rest, "."); ok && len(secret) >= leastSecret {
		return secret
	}
	return ""
}

// claim is a user's hold on an inbox. Every request shows its inbox to whoever answers,
// so only the first user to subscribe there needs no right to, for as long as they do.
type claim struct {
	secret string
	user   *broker.User
	subs   int
}

// claim returns nil unless the client gets the inbox of a subject. release undoes it.
func (c *conn) claim(subject string) *claim {
	secret, claims := secretOf(subject), c.srv.claims
	if secret == "" || !c.srv.b.NeedsLogin() || claims[secret] != nil && claims[secret].user != c.user {
		return nil
	} else if claims[secret] == nil {
		claims[secret] = &claim{secret: secret, user: c.user}
	}
	claims[secret].subs++
	return claims[secret]
}

func (srv *Server) release(held *claim) {
	if held.subs--; held.subs == 0 {
		delete(srv.claims, held.secret)
	}
}

func (c *conn) mayPublish(tx *broker.Tx, subject string) error {
	err := c.user.MayPublish(subject)
	if err != nil && secretOf(subject) != "" {
		if _, captured := tx.Capturer(subject); !captured {
			return nil
		}
	}
	return err
}

// forbid tells the client in the words that it looks for. The connection goes on.
func (c *conn) forbid(what, subject string) {
	c.say(errorLine("Permissions Violation for "+what+" to "+strconv.Quote(subject)), 0)
}
