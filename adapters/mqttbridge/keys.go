package mqttbridge

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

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

var plainName = regexp.MustCompile(`^[\w.-]{1,64}$`)

// keys is one item of broker.yaml.
type keys struct {
	Name     string     `yaml:"name"`
	URL      string     `yaml:"url"`
	ClientID string     `yaml:"client_id"`
	Username string     `yaml:"username"`
	Password string     `yaml:"password"`
	TLS      *tlsKeys   `yaml:"tls"`
	In       []inRoute  `yaml:"in"`
	Out      []outRoute `yaml:"out"`

	// What URL says. It may hold a password, so only these are ever shown.
	address string // host:port
	secure  bool
}

type inRoute struct {
	Topic  string `yaml:"topic"`
	Stream string `yaml:"stream"`
}

type outRoute struct {
	Stream       string         `yaml:"stream"`
	Topic        string         `yaml:"topic"`
	Start        start          `yaml:"start"`
	MaxAge       *time.Duration `yaml:"max_age"`
	PayloadField string         `yaml:"payload_field"`
}

type start struct{ atBeginning bool }

func (s *start) UnmarshalText(text []byte) error {
	word := strings.ToLower(strings.TrimSpace(string(text)))
	if s.atBeginning = word == "beginning"; !s.atBeginning && word != "end" {
		return errors.New("expected beginning or end")
	}
	return nil
}

// decodeKeys returns an item with its defaults, checked by itself. It reads no file.
func decodeKeys(item config.Adapter) (*keys, error) {
	k := new(keys)
	if err := item.Decode(k); err != nil {
		return nil, err
	}
	var errs []error
	refuse := func(key, format string, args ...any) { errs = append(errs, item.Errorf(key, format, args...)) }
	if !plainName.MatchString(k.Name) {
		refuse("name", `expected a name of up to 64 letters, digits, ".", "-" and "_", as in name: plant, got %q`, k.Name)
	}
	if k.ClientID == "" {
		k.ClientID = "weir-" + k.Name
	} else if !isPlainString(k.ClientID + outSuffix) {
		refuse("client_id", "expected UTF-8 text of up to %d bytes with no control character", longestString-len(outSuffix))
	}
	if err := k.readURL(); err != nil {
		refuse("url", "%v", err)
	} else if k.TLS != nil && !k.secure {
		refuse("tls", "the url is not encrypted; start it with mqtts://, or remove tls")
	}
	switch {
	case !isPlainString(k.Username):
		refuse("username", "expected UTF-8 text of up to %d bytes with no control character", longestString)
	case len(k.Password) > longestString:
		refuse("password", "expected up to %d bytes", longestString)
	case k.Password != "" && k.Username == "":
		refuse("password", "MQTT sends no password without a username")
	}
	k.checkRoutes(refuse)
	return k, errors.Join(errs...)
}

func isPlainString(text string) bool {
	return len(text) <= longestString && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (k *keys) checkRoutes(refuse func(key, format string, args ...any)) {
	if len(k.In)+len(k.Out) == 0 {
		refuse("", `a bridge needs a route, as in in: [{topic: "sensors/#", stream: telemetry}]`)
	}
	checkStream := func(at, stream string) {
		if stream == "" || len(stream) > core.MaxNameSize {
			refuse(at+"stream", "a route needs a stream, with a name of up to %d bytes", core.MaxNameSize)
		}
	}
	for i, r := range k.In {
		at := fmt.Sprintf("in.%d.", i)
		checkStream(at, r.Stream)
		if err := mqtttopic.CheckFilter(r.Topic); err != nil {
			refuse(at+"topic", `expected a topic filter such as "sensors/#", got %.80q: %v`, r.Topic, err)
		} else if strings.HasPrefix(r.Topic, "$share/") || strings.HasPrefix(r.Topic, "$queue/") {
			refuse(at+"topic", "%.80q is a shared subscription, and a bridge needs one of its own", r.Topic)
		}
	}
	for i, r := range k.Out {
		at := fmt.Sprintf("out.%d.", i)
		checkStream(at, r.Stream)
		if err := mqtttopic.Check(r.Topic); err != nil && r.Topic != "" {
			refuse(at+"topic", "expected a topic such as devices/commands, got %.80q: %v", r.Topic, err)
		} else if len(k.group(r)) > core.MaxNameSize {
			refuse(at+"topic", "the topic is too long to be part of a group's name")
		}
		if r.MaxAge != nil && *r.MaxAge <= 0 {
			refuse(at+"max_age", "expected a duration above zero; without the key, no entry is too old")
		}
		if slices.ContainsFunc(k.Out[:i], func(other outRoute) bool { return other.Stream == r.Stream && other.Topic == r.Topic }) {
			refuse(at+"stream", "an earlier out route has the same stream and topic")
		}
	}
}

// group returns the name of an out route's group. It depends on nothing that can
// change while the route stays the same route, such as its place in the file.
func (k *keys) group(r outRoute) string {
	if r.Topic == "" {
		return typeName + ":" + k.Name
	}
	return typeName + ":" + k.Name + ":" + r.Topic
}

// stateKey returns a key for Tx.SetState that is this bridge's alone.
func (k *keys) stateKey(name string) string { return typeName + "/" + k.Name + "/" + name }

// outClientID is the ID of the connection that publishes. Without in routes it
// takes ClientID itself, and so clears the session that earlier ones left.
func (k *keys) outClientID() string {
	if len(k.In) == 0 {
		return k.ClientID
	}
	return k.ClientID + outSuffix
}
