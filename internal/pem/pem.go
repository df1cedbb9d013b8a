// Package pem reads the certificates and keys that an adapter's key "tls" or a command's
// flags name. Its errors have the line or the flag, and nothing of a file's contents.
package pem

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"strings"

	"github.com/weirmq/weir/config"
)

// Pool returns the certificates in a file, or nil for an empty path.
func Pool(item config.Adapter, key string, path config.Path) (*x509.CertPool, error) {
	text, err := ReadFile(item, key, path)
	if err != nil || path == "" {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, item.Errorf(key, "%q has no certificate in PEM form", path)
	}
	return pool, nil
}

// Pair returns the one certificate of tls.cert and tls.key, or none if both are empty.
func Pair(item config.Adapter, certPath, keyPath config.Path) ([]tls.Certificate, error) {
	cert, certErr := ReadFile(item, "tls.cert", certPath)
	key, keyErr := ReadFile(item, "tls.key", keyPath)
	switch err := errors.Join(certErr, keyErr); {
	case err != nil || certPath == "" && keyPath == "":
		return nil, err
	case keyPath == "":
		return nil, item.Errorf("tls.cert", "a certificate needs its key beside it")
	case certPath == "":
		return nil, item.Errorf("tls.key", "a key needs its cert beside it")
	case !x509.NewCertPool().AppendCertsFromPEM(cert):
		return nil, item.Errorf("tls.cert", "%q has no certificate in PEM form", certPath)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, item.Errorf("tls.key", "%q is not the unencrypted key of %q: %v", keyPath, certPath, err)
	}
	return []tls.Certificate{pair}, nil
}

// ReadFile returns the file that a key names, and nothing for an empty path.
func ReadFile(item config.Adapter, key string, path config.Path) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	if strings.Contains(string(path), "-----BEGIN") { // it may be a private key, so it is not shown
		return nil, item.Errorf(key, "expected the name of a file, not its contents")
	}
	text, err := item.ReadFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, item.Errorf(key, "cannot read %q: %v", path, pathErr.Err)
	}
	return text, err
}
