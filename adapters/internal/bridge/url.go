package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Schemes is how a protocol's URLs are written.
type Schemes struct {
	Plain, Secure         []string
	PlainPort, SecurePort string
	Example               string
}

// Endpoint is what a URL says.
type Endpoint struct {
	// Address is the host and port, the only part that may be shown.
	Address string
	Secure  bool
	User    *url.Userinfo // nil without credentials
}

// ErrCredentialsTwice refuses a URL with credentials if other keys have credentials too.
var ErrCredentialsTwice = errors.New("the url has credentials, and so do the keys beside it; give them once")

// Parse reads a URL. Its errors quote no part of the URL, since a malformed one can have its password anywhere.
func (s Schemes) Parse(text string) (Endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Hostname() == "" || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		return Endpoint{}, errors.New("expected a scheme, a host and perhaps a port, such as " + s.Example)
	}
	secure, defaultPort := slices.Contains(s.Secure, u.Scheme), s.PlainPort
	if secure {
		defaultPort = s.SecurePort
	} else if !slices.Contains(s.Plain, u.Scheme) {
		return Endpoint{}, fmt.Errorf("expected the scheme %s, or for TLS %s", oneOf(s.Plain), oneOf(s.Secure))
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return Endpoint{}, errors.New("expected a port from 1 to 65535")
	}
	return Endpoint{net.JoinHostPort(u.Hostname(), strconv.FormatUint(port, 10)), secure, u.User}, nil
}

func oneOf(words []string) string {
	if last := len(words) - 1; last > 0 {
		return strings.Join(words[:last], ", ") + " or " + words[last]
	}
	return words[0]
}

// SameRemote reports whether two addresses are one broker's, as far as can be told
// without asking the network.
func SameRemote(a, b string) bool { return canonical(a) == canonical(b) }

func canonical(address string) string {
	host, port, _ := net.SplitHostPort(address)
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	}
	if host == "127.0.0.1" || host == "::1" {
		host = "localhost"
	}
	return net.JoinHostPort(host, port)
}
