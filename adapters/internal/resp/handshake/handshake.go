// Package handshake implements AUTH, HELLO and PING for the resp and sentinel adapters.
// It may import protocol and broker, and no adapter.
package handshake

import (
	"context"
	"errors"
	"strings"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
)

// DefaultUser is the user of a password that comes without a name. If no users are configured, it is every client's.
const DefaultUser = "default"

// These are the errors that an adapter tests for. It must close the connection after ErrNoRoom.
const (
	ErrWrongPass = protocol.Error("WRONGPASS invalid username-password pair or user is disabled.")
	ErrNoRoom    = protocol.Error("ERR max number of clients reached")
	ErrSyntax    = protocol.Error("ERR syntax error") // it quotes nothing, since any argument may be a password
)

// Credentials are what a client logs in with.
type Credentials struct{ User, Password string }

// Login makes conn the user's connection. It can take seconds, unless no users are configured.
func (c Credentials) Login(ctx context.Context, b *broker.Broker, conn *broker.Conn) error {
	switch err := conn.Login(ctx, c.User, c.Password); {
	case errors.Is(err, broker.ErrBadLogin), !b.NeedsLogin() && c.User != DefaultUser:
		return ErrWrongPass
	case errors.Is(err, broker.ErrNoRoom):
		return ErrNoRoom
	case err != nil:
		return protocol.Error("ERR " + err.Error())
	}
	return nil
}

// Auth answers AUTH [username] password. args follow the command's name, and there is at least one.
func Auth[T string | []byte](out *protocol.Writer, b *broker.Broker, args []T, login func(Credentials) error) error {
	c := Credentials{DefaultUser, string(args[len(args)-1])}
	switch {
	case len(args) > 2:
		return ErrSyntax
	case len(args) == 2:
		c.User = string(args[0])
	case !b.NeedsLogin():
		return protocol.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	err := login(c)
	if err == nil {
		out.OK()
	}
	return err
}

// maxLabel is the longest name that a client may give itself or its library.
const maxLabel = 4096

// CheckLabel checks text that CLIENT LIST will show. what names the text in the error.
func CheckLabel(what, text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return r < '!' || r > '~' }) {
		return protocol.Errorf("ERR %s cannot contain spaces, newlines or special characters.", what)
	}
	if len(text) > maxLabel {
		return protocol.Errorf("ERR %s cannot be longer than %d bytes.", what, maxLabel)
	}
	return nil
}

// Hello is what a client asks for with HELLO [protover [AUTH username password] [SETNAME name]].
type Hello struct {
	V3          bool
	Credentials *Credentials // nil without AUTH
	Name        *string      // nil without SETNAME
	BadOption   string       // set with ErrSyntax
}

// ParseHello reads the arguments after the command's name. v3 is the client's present protocol. If an option is
// repeated, the last one counts. After an error the caller must not log the client in.
func ParseHello[T string | []byte](args []T, v3 bool) (Hello, error) {
	if len(args) == 0 {
		return Hello{V3: v3}, nil
	}
	h := Hello{V3: string(args[0]) == "3"}
	if !h.V3 && string(args[0]) != "2" {
		return Hello{}, protocol.Error("NOPROTO unsupported protocol version")
	}
	for args = args[1:]; len(args) > 0; {
		switch option := string(args[0]); {
		case strings.EqualFold(option, "AUTH") && len(args) > 2:
			h.Credentials, args = &Credentials{string(args[1]), string(args[2])}, args[3:]
		case strings.EqualFold(option, "SETNAME") && len(args) > 1:
			h.Name, args = new(string(args[1])), args[2:]
			if err := CheckLabel("Client names", *h.Name); err != nil {
				return Hello{}, err
			}
		default:
			return Hello{BadOption: option}, ErrSyntax
		}
	}
	return h, nil
}

// Accept switches the client's protocol, sets its name and writes the reply, unless the client has not logged in.
// about is the reply's keys and values that describe the port, such as "mode", "sentinel".
func (h Hello) Accept(out *protocol.Writer, conn *broker.Conn, id int64, name *string, about ...string) error {
	if conn.User().MayEnter() != nil {
		return protocol.Error("NOAUTH HELLO must be called with the client already authenticated, or with AUTH <user> <pass>")
	}
	out.V3 = h.V3
	if h.Name != nil {
		*name = *h.Name
	}
	out.Map(5 + len(about)/2).String("server").String("redis").String("version").String(protocol.RedisVersion).
		String("proto").Int(out.Version()).String("id").Int(id)
	for _, text := range about {
		out.String(text)
	}
	out.String("modules").Array(0)
	return nil
}

// Ping answers PING [message]. In RESP2, a client with subscriptions gets a reply in the shape of a message.
func Ping[T string | []byte](out *protocol.Writer, args []T, subscribed bool) {
	switch asMessage := subscribed && !out.V3; {
	case asMessage && len(args) == 0:
		out.Array(2).String("pong").String("")
	case asMessage:
		out.Array(2).String("pong").Bytes([]byte(args[0]))
	case len(args) == 0:
		out.Status("PONG")
	default:
		out.Bytes([]byte(args[0]))
	}
}
