// Package clienttls reads the certificates and keys that a command's flags name. Its errors
// have the flag, and nothing of a file's contents. It imports nothing of Weir's.
package clienttls

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// Files names the files that a command connects with. Any may be empty.
type Files struct {
	// CA replaces the system's authorities.
	CA, Cert, Key string
	// ServerCert is a certificate to trust beside the system's, if it can be read.
	ServerCert string
}

// Given reports whether the user has named a file.
func (c Files) Given() bool { return c.CA+c.Cert+c.Key != "" }

// Config reads the files. Its errors name the flags ca, cert and key after a prefix, such as "--".
func (c Files) Config(prefix string) (*tls.Config, error) {
	conf := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		text, err := os.ReadFile(c.CA)
		if err != nil {
			return nil, fmt.Errorf("%sca: %w", prefix, err)
		}
		if conf.RootCAs = x509.NewCertPool(); !conf.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%sca: %q has no certificate in PEM form", prefix, c.CA)
		}
	} else if text, err := os.ReadFile(c.ServerCert); err == nil {
		if conf.RootCAs, err = x509.SystemCertPool(); err != nil {
			conf.RootCAs = x509.NewCertPool()
		}
		conf.RootCAs.AppendCertsFromPEM(text)
	}
	if (c.Cert == "") != (c.Key == "") {
		return nil, fmt.Errorf("%scert and %[1]skey go together", prefix)
	} else if c.Cert != "" {
		pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		if err != nil {
			return nil, fmt.Errorf("%scert and %[1]skey: %[2]w", prefix, err)
		}
		conf.Certificates = []tls.Certificate{pair}
	}
	return conf, nil
}
