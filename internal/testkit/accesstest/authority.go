package accesstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Authority signs certificates that are good for 127.0.0.1, and for clients.
type Authority struct {
	t    testing.TB
	root tls.Certificate
}

// NewAuthority returns one that nothing trusts yet.
func NewAuthority(t testing.TB) *Authority {
	a := &Authority{t: t}
	a.root = a.Issue("authority")
	return a
}

// Issue returns a certificate with a common name.
func (a *Authority) Issue(name string) tls.Certificate {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader) // the curve is sound
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true,
	}
	parent, signer := a.root.Leaf, a.root.PrivateKey
	if parent == nil {
		parent, signer, template.IsCA = template, key, true
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	leaf, unreadable := x509.ParseCertificate(der)
	if err = errors.Join(err, unreadable); err != nil {
		a.t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// Write puts ca.pem into a folder, and a server's cert.pem and key.pem.
func (a *Authority) Write(dir string) {
	server := a.Issue("server")
	key, err := x509.MarshalPKCS8PrivateKey(server.PrivateKey)
	for name, block := range map[string]*pem.Block{
		"ca.pem": {Type: "CERTIFICATE", Bytes: a.root.Leaf.Raw}, "cert.pem": {Type: "CERTIFICATE", Bytes: server.Leaf.Raw}, "key.pem": {Type: "PRIVATE KEY", Bytes: key},
	} {
		if err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(block), 0o600)); err != nil {
			a.t.Fatal(err)
		}
	}
}

// Client returns the settings of one that trusts the Authority, and has those certificates.
func (a *Authority) Client(own ...tls.Certificate) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(a.root.Leaf)
	return &tls.Config{RootCAs: roots, Certificates: own, ServerName: "127.0.0.1", MinVersion: tls.VersionTLS12}
}
