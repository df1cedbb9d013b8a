package adminclient

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"

	"github.com/weirmq/weir/config"
)

// DefaultAddress is where the admin adapter listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:8222"

// Locate returns the URL of the first listener of a type in a configuration file, and the path of
// its certificate if it has TLS. scheme is the one without TLS, and defaultAddress applies if the
// file gives no address. The errors tell the user to pass flag instead.
func Locate(file, typ, scheme, defaultAddress, flag string) (url, certificate string, _ error) {
	l, err := config.LoadListener(file, typ)
	if err != nil {
		return "", "", fmt.Errorf("%w\nThat hides where the %s listener is; pass %s instead", err, typ, flag)
	} else if l == nil { // another program may have the usual port, and must not be sent a password
		return "", "", fmt.Errorf("%s has no %s adapter; add {type: %[2]s} under `adapters` and restart Weir, or pass %s", file, typ, flag)
	}
	host, port, err := net.SplitHostPort(cmp.Or(l.Listen, defaultAddress))
	if err != nil || port == "0" {
		return "", "", fmt.Errorf("the %s listener in %s has no fixed port; pass %s with the address that `weir serve` printed", typ, file, flag)
	}
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	if l.TLS {
		scheme += "s"
	}
	return scheme + "://" + net.JoinHostPort(host, port), string(l.Cert), nil
}
