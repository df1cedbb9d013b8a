package listen

import (
	"bytes"
	"errors"
	"io"
)

// Secure reports whether the connection has TLS, and whether that asks for a client certificate.
func (c *Conn) Secure() (secure, mutual bool) {
	if c.passed != nil {
		return c.passed.Secure, c.passed.Mutual
	}
	return c.tls != nil, c.tls != nil && c.port.opts.Config.TLS.ClientCA != ""
}

// Greet writes ahead of any TLS handshake, for a protocol whose server speaks first
// and in the clear. It must come before the first Read or Write.
func (c *Conn) Greet(greeting []byte) error {
	if c.passed != nil && c.passed.Secure {
		c.passed.greeting = bytes.Clone(greeting)
		return nil
	}
	_, err := stallWriter{c.socket, c}.Write(greeting)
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
			c.login.Reset(c.certifiedName())
			c.secured.Store(true)
			return
		}
		if !errors.Is(c.handshakeErr, io.EOF) && !c.stopped.Load() {
			c.port.warn("a TLS handshake failed", "client", c.RemoteAddr().String(), "error", c.handshakeErr)
		}
		c.handshakeErr = io.EOF // otherwise an adapter could take a time-out for an idle client, and read again
	})
	return c.handshakeErr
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
