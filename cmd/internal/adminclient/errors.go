package adminclient

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"

	"github.com/weirmq/weir/cmd/internal/terminal"
)

// maxErrorSize bounds what is read of a refusal.
const maxErrorSize = 16 << 10

// failure is a request that did not succeed.
type failure struct {
	text      string
	status    int  // 0 if there was no reply
	refused   bool // it is known to have changed nothing
	temporary bool // the same request may succeed later
}

func (f *failure) Error() string { return terminal.Line(f.text) }

// failureOf returns the zero failure for any other error.
func failureOf(err error) failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return *f
	}
	return failure{}
}

// IsNotFound reports whether a request failed because what it named does not exist.
func IsNotFound(err error) bool { return failureOf(err).status == http.StatusNotFound }

func (c *Client) unreachable(err error) error {
	if whole, ok := errors.AsType[*url.Error](err); ok {
		err = whole.Err
	}
	op, _ := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	f := &failure{refused: true}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		f.text, f.temporary = fmt.Sprintf("nothing is listening at %s; start `weir serve` with an admin adapter, or pass --url", c.base), true
	case op != nil && op.Op == "dial":
		f.text, f.temporary = fmt.Sprintf("cannot reach %s: %v; check --url", c.base, err), true
	case untrusted:
		f.text = fmt.Sprintf("%s is not trusted: %v; pass --ca with its authority, and --url with a name that its certificate has", c.base, err)
	case op != nil && op.Op == "remote error":
		f.text = fmt.Sprintf("%s refused the connection: %v; if it asks for a client certificate, pass --cert and --key", c.base, err)
	case errors.Is(err, http.ErrSchemeMismatch), errors.As(err, new(tls.RecordHeaderError)):
		f.text = fmt.Sprintf("%s does not speak TLS; start the URL with http://", c.base)
	case strings.Contains(err.Error(), "malformed HTTP"):
		f.text = fmt.Sprintf("%s does not speak plain HTTP; check that it is the admin listener's port, and whether it needs https://", c.base)
	default:
		f.refused, f.temporary = false, true
		f.text = fmt.Sprintf("the connection to %s was lost: %v; check that Weir is running, that this is its admin port, and whether it needs https:// or --cert", c.base, err)
	}
	return f
}

func (c *Client) notWeir(status int) error {
	return &failure{
		text:    fmt.Sprintf("%s answered %d %s, and not as Weir's admin listener does; check --url", c.base, status, http.StatusText(status)),
		refused: status/100 == 3 || status/100 == 4, temporary: status >= 500,
	}
}

func (c *Client) refusal(reply *http.Response) error {
	var body struct{ Error struct{ Message string } }
	status := reply.StatusCode
	if json.NewDecoder(io.LimitReader(reply.Body, maxErrorSize)).Decode(&body) != nil || body.Error.Message == "" {
		return c.notWeir(status)
	}
	f := &failure{
		text: strings.TrimPrefix(body.Error.Message, "entries[0]: "), status: status,
		refused:   status < 500 || status == http.StatusInsufficientStorage,
		temporary: status > 500 || status == http.StatusTooManyRequests,
	}
	switch {
	case status == http.StatusUnauthorized && c.user == "":
		f.text = c.base + " needs a login; pass --user or set WEIR_USER"
	case status == http.StatusUnauthorized:
		f.text = fmt.Sprintf("%s refused the user %q or its password; check --user and WEIR_PASSWORD", c.base, c.user)
	case status == http.StatusForbidden:
		f.text += "; log in as a user with that right, or grant it under `users` in the configuration and reload"
	}
	return f
}
