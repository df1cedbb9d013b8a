package mqttbridge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

const (
	// outSuffix makes the second connection's client ID from the first's.
	outSuffix = "-out"
	// longestString is the most bytes that MQTT has room for in a string.
	longestString = 65535
)

// keys is one item of broker.yaml.
type keys struct {
	Name     string          `yaml:"name"`
	URL      string          `yaml:"url"`
	ClientID string          `yaml:"client_id"`
	Username string          `yaml:"username"`
	Password string          `yaml:"password"`
	TLS      *bridge.TLSKeys `yaml:"tls"`
	In       []inRoute       `yaml:"in"`
	Out      []outRoute      `yaml:"out"`

	// These come from URL. Only they may be shown, since URL may hold a password.
	address string // host:port
	secure  bool
}

type inRoute struct {
	Topic  string `yaml:"topic" json:"topic"`
	Stream string `yaml:"stream" json:"stream"`
}

type outRoute struct {
	bridge.OutKeys `yaml:",inline"`
	Topic          string `yaml:"topic"`
}

// decodeKeys decodes and checks one item, and fills in its defaults. It reads no file.
func decodeKeys(item config.Adapter) (*keys, error) {
	k := new(keys)
	if err := item.Decode(k); err != nil {
		return nil, err
	}
	c := &bridge.Checker{Item: item}
	c.Name(k.Name)
	if k.ClientID == "" {
		k.ClientID = "weir-" + k.Name
	} else if !isPlainString(k.ClientID + outSuffix) {
		c.Refuse("client_id", "expected UTF-8 text of up to %d bytes with no control character", longestString-len(outSuffix))
	}
	if err := k.readURL(); err != nil {
		c.Refuse("url", "%v", err)
	} else if k.TLS != nil && !k.secure {
		c.Refuse("tls", "the url is not encrypted; start it with mqtts://, or remove tls")
	}
	switch {
	case !isPlainString(k.Username):
		c.Refuse("username", "expected UTF-8 text of up to %d bytes with no control character", longestString)
	case len(k.Password) > longestString:
		c.Refuse("password", "expected up to %d bytes", longestString)
	case k.Password != "" && k.Username == "":
		c.Refuse("password", "MQTT sends no password without a username")
	}
	k.checkRoutes(c)
	return k, c.Err()
}

var schemes = bridge.Schemes{
	Plain: []string{"tcp", "mqtt"}, PlainPort: "1883",
	Secure: []string{"ssl", "tls", "mqtts"}, SecurePort: "8883",
	Example: "tcp://127.0.0.1:1884",
}

// readURL fills in what URL says.
func (k *keys) readURL() error {
	u, err := schemes.Parse(k.URL)
	k.address, k.secure = u.Address, u.Secure
	if u.User == nil {
		return err
	}
	password, hasPassword := u.User.Password()
	if k.Username != "" || hasPassword && k.Password != "" {
		return bridge.ErrCredentialsTwice
	}
	k.Username, k.Password = u.User.Username(), cmp.Or(password, k.Password)
	return nil
}

func isPlainString(text string) bool {
	return len(text) <= longestString && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (k *keys) checkRoutes(c *bridge.Checker) {
	if len(k.In)+len(k.Out) == 0 {
		c.Refuse("", `a bridge needs a route, as in in: [{topic: "sensors/#", stream: telemetry}]`)
	}
	for i, r := range k.In {
		at := fmt.Sprintf("in.%d.", i)
		c.Stream(at, r.Stream)
		if err := mqtttopic.CheckFilter(r.Topic); err != nil {
			c.Refuse(at+"topic", `expected a topic filter such as "sensors/#", got %.80q: %v`, r.Topic, err)
		} else if strings.HasPrefix(r.Topic, "$share/") || strings.HasPrefix(r.Topic, "$queue/") {
			c.Refuse(at+"topic", "%.80q is a shared subscription, and a bridge needs one of its own", r.Topic)
		}
	}
	for i, r := range k.Out {
		at := fmt.Sprintf("out.%d.", i)
		c.Out(at, r.OutKeys)
		if err := mqtttopic.Check(r.Topic); err != nil && r.Topic != "" {
			c.Refuse(at+"topic", "expected a topic such as devices/commands, got %.80q: %v", r.Topic, err)
		} else if len(k.group(r)) > core.MaxNameSize {
			c.Refuse(at+"topic", "the topic is too long to be part of a group's name")
		}
		if slices.ContainsFunc(k.Out[:i], func(other outRoute) bool { return other.Stream == r.Stream && other.Topic == r.Topic }) {
			c.Refuse(at+"stream", "an earlier out route has the same stream and topic")
		}
	}
}

func (k *keys) group(r outRoute) string { return bridge.GroupName(typeName, k.Name, r.Topic) }

// stateKey returns a key for Tx.SetState that is this bridge's alone.
func (k *keys) stateKey(name string) string { return typeName + "/" + k.Name + "/" + name }

// unroutedStream stores the messages that match no present or former route.
func (k *keys) unroutedStream() string { return typeName + ":" + k.Name + ":unrouted" }

// outClientID is the ID of the connection that publishes. Without in routes it is ClientID itself. The connection then
// clears any session that earlier in routes left, after that has been drained.
func (k *keys) outClientID() string {
	if len(k.In) == 0 {
		return k.ClientID
	}
	return k.ClientID + outSuffix
}
