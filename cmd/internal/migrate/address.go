// Package migrate copies streams and values between Redis and Weir, as a RESP client of both.
// It may import core and internal packages, but not the broker or an adapter.
package migrate

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Address says how to reach a server and log in.
type Address struct {
	// Host includes the port.
	Host           string
	User, Password string
	Database       int
	// TLS is nil for none.
	TLS *tls.Config
}

// ParseAddress reads redis://[user][:password@]host[:port][/database], or rediss://. Its errors quote no part of
// the text, because a malformed address may have its password anywhere.
func ParseAddress(text string) (a Address, _ error) {
	malformed := errors.New("expected redis://[user[:password]@]host[:port][/database] or rediss://…, with any of @/?#% in a password percent-encoded")
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" || u.Hostname() == "" || strings.ContainsAny(text, "?#") {
		return a, malformed
	}
	database, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(u.Path, "/"), "0"), 10, 31)
	if _, portErr := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil || portErr != nil {
		return a, malformed
	}
	a = Address{Host: net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), "6379")), User: u.User.Username(), Database: int(database)}
	a.Password, _ = u.User.Password()
	if u.Scheme == "rediss" {
		a.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	return a, nil
}

// String leaves out the login.
func (a Address) String() string { return fmt.Sprint(a.Host, "/", a.Database) }
