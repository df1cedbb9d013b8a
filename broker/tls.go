package broker

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"errors"
	"io"

	"github.com/weirmq/weir/config"
)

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

// Secure reports whether the connection has TLS, and whether that asks for a client certificate.
func (c *Conn) Secure() (secure, mutual bool) {
	if c.passed != nil {
		return c.passed.Secure, c.passed.Mutual
	}
	return c.tls != nil, c.tls != nil && c.listener.opts.Config.TLS.ClientCA != ""
}

// Greet writes ahead of any TLS handshake, for a protocol whose server speaks first
// and in the clear. It must come before the first Read or Write.
func (c *Conn) Greet(greeting []byte) error {
	if c.passed != nil && c.passed.Secure {
		c.passed.greeting = bytes.Clone(greeting)
		return nil
	}
	_, err := patient{c.socket, c}.Write(greeting)
	return err
}

// secure does the TLS handshake, if there is to be one and it has not been done.
func (c *Conn) secure() error {
	if c.tls == nil && (c.passed == nil || !c.passed.Secure) || c.secured.Load() {
		return nil
	}
	c.handshake.Do(func() {
		if c.tls != nil {
			c.handshakeErr = c.tls.Handshake()
		} else {
			c.handshakeErr = c.passed.Handshake()
		}
		if c.handshakeErr == nil {
			c.become(c.certified())
			c.secured.Store(true)
			return
		}
		if !errors.Is(c.handshakeErr, io.EOF) && !c.draining.Load() {
			c.listener.warn("a TLS handshake failed", "client", c.RemoteAddr().String(), "error", c.handshakeErr)
		}
		c.handshakeErr = io.EOF // a time-out must not look like one that can be waited out
	})
	return c.handshakeErr
}

// certified returns the account of the client's certificate, or nil.
func (c *Conn) certified() *account {
	if name := c.certifiedName(); name != nil {
		return c.listener.b.users.accounts.Load().byCertificate[*name]
	}
	return nil
}

// certifiedName returns the common name in the client's certificate, or nil.
func (c *Conn) certifiedName() *string {
	if c.passed != nil {
		return c.passed.name
	} else if c.tls == nil {
		return nil
	} else if chains := c.tls.ConnectionState().VerifiedChains; len(chains) > 0 {
		return &chains[0][0].Subject.CommonName
	}
	return nil
}
