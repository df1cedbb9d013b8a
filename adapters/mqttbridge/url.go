package mqttbridge

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// readURL fills in what URL says. Its errors repeat no part of it, since a
// malformed one can have its password anywhere.
func (k *keys) readURL() error {
	u, err := url.Parse(strings.TrimSpace(k.URL))
	if err != nil || u.Hostname() == "" || u.Path != "" && u.Path != "/" || u.RawQuery != "" || u.Fragment != "" {
		return errors.New("expected a scheme, a host and perhaps a port, such as tcp://127.0.0.1:1884")
	}
	defaultPort := "1883"
	switch u.Scheme {
	case "tcp", "mqtt":
	case "ssl", "tls", "mqtts":
		k.secure, defaultPort = true, "8883"
	default:
		return errors.New("expected the scheme tcp or mqtt, or for TLS ssl, tls or mqtts")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return errors.New("expected a port from 1 to 65535")
	}
	k.address = net.JoinHostPort(u.Hostname(), strconv.FormatUint(port, 10))
	if u.User == nil {
		return nil
	}
	password, hasPassword := u.User.Password()
	if k.Username != "" || hasPassword && k.Password != "" {
		return errors.New("the url has credentials, and so do the keys beside it; give them once")
	}
	k.Username, k.Password = u.User.Username(), cmp.Or(password, k.Password)
	return nil
}

// sameRemote reports whether two bridges connect to one broker, as far as can be
// told without asking the network.
func (k *keys) sameRemote(other *keys) bool { return canonical(k.address) == canonical(other.address) }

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
