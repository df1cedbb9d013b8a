package bridge

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"

	"github.com/weirmq/weir/config"
)

// TLSKeys is the key "tls".
type TLSKeys struct {
	CA         config.Path `yaml:"ca"`
	Cert       config.Path `yaml:"cert"`
	Key        config.Path `yaml:"key"`
	ServerName string      `yaml:"server_name"`
}

// Load reads the files, for a connection to address.
func (k TLSKeys) Load(item config.Adapter, address string) (*tls.Config, error) {
	host, _, _ := net.SplitHostPort(address)
	roots, badRoots := item.CertPool("tls.ca", k.CA)
	pair, badPair := item.KeyPair(k.Cert, k.Key)
	if err := errors.Join(badRoots, badPair); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, ServerName: cmp.Or(k.ServerName, host), RootCAs: roots, Certificates: pair}, nil
}
