package natsbridge

import (
	"cmp"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/config"
)

var schemes = bridge.Schemes{
	Plain: []string{"nats"}, PlainPort: "4222",
	Secure: []string{"tls"}, SecurePort: "4222",
	Example: "nats://127.0.0.1:4222",
}

// readURL fills in what URL says. As in other NATS clients, a user without a password
// is a token.
func (k *keys) readURL() error {
	u, err := schemes.Parse(k.URL)
	k.address, k.secure = u.Address, u.Secure
	if u.User == nil {
		return err
	}
	switch password, hasPassword := u.User.Password(); {
	case k.Username != "" || k.Token != "" || k.Credentials != "" || hasPassword && k.Password != "":
		return bridge.ErrCredentialsTwice
	case hasPassword || k.Password != "":
		k.Username, k.Password = u.User.Username(), cmp.Or(password, k.Password)
	default:
		k.Token = u.User.Username()
	}
	return nil
}

func (k *keys) checkLogin(c *bridge.Checker) {
	const oneWay = "give only one of username, token and credentials"
	switch err := k.readURL(); {
	case err != nil:
		c.Refuse("url", "%v", err)
	case k.TLS != nil && !k.secure:
		c.Refuse("tls", "the url is not encrypted; start it with tls://, or remove tls")
	case k.Password != "" && k.Username == "":
		c.Refuse("password", "a password needs a username")
	case k.Token != "" && k.Username != "":
		c.Refuse("token", oneWay)
	case k.Credentials != "" && k.Token+k.Username != "":
		c.Refuse("credentials", oneWay)
	}
}

// loginOptions checks the files that the keys name. The credentials are read again for
// each connection, so they can be renewed in place.
func (k *keys) loginOptions(item config.Adapter) ([]nats.Option, error) {
	options := []nats.Option{nats.UserInfo(k.Username, k.Password), nats.Token(k.Token)}
	if k.Credentials != "" {
		text, err := item.ReadFile("credentials", k.Credentials)
		if err != nil {
			return nil, err
		}
		// Given a file without a JWT, nats.go would send the whole file to the remote, seed included.
		jwt, _ := nkeys.ParseDecoratedJWT(text)
		if _, err := nkeys.ParseDecoratedUserNKey(text); err != nil || !strings.HasPrefix(jwt, "eyJ") || jwt == string(text) {
			return nil, item.Errorf("credentials", "%q is not a .creds file with a user's JWT and seed", k.Credentials)
		}
		options = append(options, nats.UserCredentials(string(k.Credentials)))
	}
	if k.secure {
		given := cmp.Or(k.TLS, new(tlsKeys))
		conf, err := given.Load(item, k.address)
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Secure(conf))
		if given.HandshakeFirst {
			options = append(options, nats.TLSHandshakeFirst())
		}
	}
	return options, nil
}
