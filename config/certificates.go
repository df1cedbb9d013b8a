package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"strings"
)

// CertPool returns the certificates in the PEM file that a key names, or nil for an empty path.
func (a Adapter) CertPool(key string, path Path) (*x509.CertPool, error) {
	text, err := a.ReadFile(key, path)
	if err != nil || path == "" {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, a.Errorf(key, "%q has no certificate in PEM form", path)
	}
	return pool, nil
}

// KeyPair returns the one certificate of tls.cert and tls.key, or none if both are empty.
func (a Adapter) KeyPair(certPath, keyPath Path) ([]tls.Certificate, error) {
	cert, certErr := a.ReadFile("tls.cert", certPath)
	key, keyErr := a.ReadFile("tls.key", keyPath)
	switch err := errors.Join(certErr, keyErr); {
	case err != nil || certPath == "" && keyPath == "":
		return nil, err
	case keyPath == "":
		return nil, a.Errorf("tls.cert", "a certificate needs its key beside it")
	case certPath == "":
		return nil, a.Errorf("tls.key", "a key needs its cert beside it")
	case !x509.NewCertPool().AppendCertsFromPEM(cert):
		return nil, a.Errorf("tls.cert", "%q has no certificate in PEM form", certPath)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, a.Errorf("tls.key", "%q is not the unencrypted key of %q: %v", keyPath, certPath, err)
	}
	return []tls.Certificate{pair}, nil
}

// ReadFile returns the file that a key names, which must not be changed, or nothing for an empty
// path. An error has the key's line and none of the contents. On a node of a cluster, where adapters
// are made again when leadership moves, the file is as it was at the start or the latest reload.
func (a Adapter) ReadFile(key string, path Path) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	if strings.Contains(string(path), "-----BEGIN") { // it may be a private key, so it is not shown
		return nil, a.Errorf(key, "expected the name of a file, not its contents")
	}
	text, err := a.files.read(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, a.Errorf(key, "cannot read %q: %v", path, pathErr.Err)
	}
	return text, err
}
