package excerpt

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/weirmq/weir/config"
)

// Listener is how a client on the broker's machine reaches one.
type Listener struct {
	// Address is host:port.
	Address string
	TLS     bool
	// Certificate is the file of its own, if it has TLS.
	Certificate string
}

// FirstListener returns a file's first listener of an adapter type, or for a file that lists no
// adapters, one at the usual address. Its errors tell the user to pass flag instead.
func FirstListener(file, typ, usual, flag string) (Listener, error) {
	cfg, err := Load(file, func(all map[string]any) map[string]any {
		adapters, listed := all["adapters"].([]any)
		for _, item := range adapters {
			if keys, _ := item.(map[string]any); strings.EqualFold(fmt.Sprint(keys["type"]), typ) {
				if tls, ok := keys["tls"].(map[string]any); ok {
					keys["tls"] = Only(tls, "cert")
				}
				return map[string]any{"adapters": []any{Only(keys, "type", "listen", "tls")}}
			}
		}
		if listed {
			return map[string]any{"adapters": []any{}}
		}
		return map[string]any{"adapters": []any{map[string]any{"type": typ}}}
	})
	var keys struct {
		Listen string `yaml:"listen"`
		TLS    *struct {
			Cert config.Path `yaml:"cert"`
		} `yaml:"tls"`
	}
	if err == nil && len(cfg.Adapters) == 0 { // whoever has the usual port must not be sent a password
		return Listener{}, fmt.Errorf("%s has no %s adapter; add {type: %[2]s} under `adapters` and restart Weir, or pass %s", file, typ, flag)
	} else if err == nil {
		err = cfg.Adapters[0].Decode(&keys)
	}
	if err != nil {
		return Listener{}, fmt.Errorf("%w\nThat hides where the %s listener is; pass %s instead", err, typ, flag)
	}
	host, port, err := net.SplitHostPort(cmp.Or(keys.Listen, usual))
	if err != nil || port == "0" {
		return Listener{}, fmt.Errorf("the %s listener in %s has no fixed port; pass %s with the address that `weir serve` printed", typ, file, flag)
	}
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	l := Listener{Address: net.JoinHostPort(host, port), TLS: keys.TLS != nil}
	if l.TLS {
		l.Certificate = string(keys.TLS.Cert)
	}
	return l, nil
}

// URL takes the scheme without TLS, such as http or redis.
func (l Listener) URL(scheme string) string {
	if l.TLS {
		scheme += "s"
	}
	return scheme + "://" + l.Address
}
