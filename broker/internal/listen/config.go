package listen

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/weirmq/weir/config"
)

// Config is the keys that every listening adapter has. Embed it with
// `yaml:",inline"`.
type Config struct {
	// Listen is host:port. Port 0 takes any free one.
	Listen string `yaml:"listen"`
	// AllowAnonymous permits an address beyond loopback though there are no users.
	AllowAnonymous bool `yaml:"allow_anonymous"`
	// TLS is nil for none.
	TLS *TLSConfig `yaml:"tls"`
}

// Check reports unusable TLS files, a malformed address, or one that would open the broker to the
// network without the file saying so.
func (c Config) Check(cfg *config.Config, item config.Adapter) error {
	_, err := c.check(cfg, item)
	return err
}

// check is Check, and returns the TLS configuration or nil.
func (c Config) check(cfg *config.Config, item config.Adapter) (*tls.Config, error) {
	host, port, err := net.SplitHostPort(c.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return nil, item.Errorf("listen", "expected a host and port such as 127.0.0.1:6379, got %q", c.Listen)
	}
	ip, err := netip.ParseAddr(host)
	loopback := strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
	if !loopback && !c.AllowAnonymous && !cfg.AllowAnonymous && len(cfg.Users) == 0 {
		return nil, item.Errorf("listen", "anyone who can reach %q could read and delete every stream; "+
			"listen on 127.0.0.1, add users, or add allow_anonymous: true", c.Listen)
	}
	return c.TLS.load(item)
}

// TLSConfig is a listener's key "tls". Its files are read again at each Reload.
type TLSConfig struct {
	Cert config.Path `yaml:"cert"`
	Key  config.Path `yaml:"key"`
	// ClientCA, if set, admits only clients with a certificate that one of its own has signed.
	ClientCA config.Path `yaml:"client_ca"`
}

// load returns nil for a nil TLSConfig.
func (c *TLSConfig) load(item config.Adapter) (*tls.Config, error) {
	if c == nil {
		return nil, nil
	} else if c.Cert == "" && c.Key == "" {
		return nil, item.Errorf("tls", "expected cert and key, the names of PEM files")
	}
	pair, badPair := item.KeyPair(c.Cert, c.Key)
	clients, badClients := item.CertPool("tls.client_ca", c.ClientCA)
	// A resumed session would outlive a change of client_ca.
	conf := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: pair, ClientCAs: clients, SessionTicketsDisabled: clients != nil}
	if clients != nil {
		conf.ClientAuth = tls.RequireAndVerifyClientCert
	}
	return conf, cmp.Or(badPair, badClients)
}
