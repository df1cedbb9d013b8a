package natsbridge

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/subject"
)

const (
	anySubject = ">"
	// longestName is the most bytes that the remote allows in a stream's name.
	longestName = 255
	// longestFilter leaves room on a control line for the request that names it.
	longestFilter = 3000
)

// keys is one item of broker.yaml.
type keys struct {
	Name        string      `yaml:"name"`
	URL         string      `yaml:"url"`
	Username    string      `yaml:"username"`
	Password    string      `yaml:"password"`
	Token       string      `yaml:"token"`
	Credentials config.Path `yaml:"credentials"`
	TLS         *tlsKeys    `yaml:"tls"`
	In          []inRoute   `yaml:"in"`
	Out         []outRoute  `yaml:"out"`

	// These come from URL. Only they may be shown, since URL may hold a secret.
	address string // host:port
	secure  bool
}

type tlsKeys struct {
	bridge.TLSKeys `yaml:",inline"`
	HandshakeFirst bool `yaml:"handshake_first"`
}

type inRoute struct {
	Subject      string       `yaml:"subject"`
	Queue        string       `yaml:"queue"`
	RemoteStream string       `yaml:"remote_stream"`
	Start        bridge.Start `yaml:"start"`
	Stream       string       `yaml:"stream"`
}

func (r inRoute) filter() string { return cmp.Or(r.Subject, anySubject) }

type outRoute struct {
	bridge.OutKeys `yaml:",inline"`
	Subject        string `yaml:"subject"`
	JetStream      bool   `yaml:"jetstream"`
}

// decodeKeys decodes and checks one item. It reads no file.
func decodeKeys(item config.Adapter) (*keys, error) {
	k := new(keys)
	if err := item.Decode(k); err != nil {
		return nil, err
	}
	c := &bridge.Checker{Item: item}
	c.Name(k.Name)
	k.checkLogin(c)
	if len(k.In)+len(k.Out) == 0 {
		c.Refuse("", "a bridge needs a route, as in in: [{remote_stream: EVENTS, stream: events}]")
	}
	for i, r := range k.In {
		r.check(c, fmt.Sprintf("in.%d.", i), k.In[:i])
	}
	for i, r := range k.Out {
		r.check(c, fmt.Sprintf("out.%d.", i), k.Out[:i])
	}
	return k, c.Err()
}

func (r inRoute) check(c *bridge.Checker, at string, earlier []inRoute) {
	c.Stream(at, r.Stream)
	overlaps := func(other inRoute) bool {
		return other.Stream == r.Stream && other.RemoteStream == r.RemoteStream &&
			subject.CheckFilter(other.filter()) == nil && subject.Overlap(other.filter(), r.filter())
	}
	switch err := subject.CheckFilter(r.filter()); {
	case r.Subject == "" && r.RemoteStream == "":
		c.Refuse(at+"subject", "an in route needs a subject or a remote_stream")
	case err != nil:
		c.Refuse(at+"subject", `expected a subject filter such as "events.>", got %.80q: %v`, r.Subject, err)
	case len(r.Subject) > longestFilter:
		c.Refuse(at+"subject", "expected up to %d bytes", longestFilter)
	case isInternalSubject(r.Subject):
		c.Refuse(at+"subject", "%.80q is reserved for requests and replies, the bridge's own among them", r.Subject)
	case slices.ContainsFunc(earlier, overlaps):
		c.Refuse(at+"subject", "an earlier in route stores some of the same messages in this stream")
	}
	if !isName(r.RemoteStream, `.*>/\`) {
		c.Refuse(at+"remote_stream", `expected a name of up to %d bytes without whitespace or any of . * > / \, got %.80q`, longestName, r.RemoteStream)
	}
	if r.Queue != "" && r.RemoteStream != "" {
		c.Refuse(at+"queue", "a queue is for a route without remote_stream")
	} else if !isName(r.Queue, "") {
		c.Refuse(at+"queue", "expected a name of up to %d bytes without whitespace, got %.80q", longestName, r.Queue)
	}
	if r.Start != "" && r.RemoteStream == "" {
		c.Refuse(at+"start", "only a remote_stream has earlier messages to start from")
	}
}

func isName(text, forbidden string) bool {
	return len(text) <= longestName && utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || strings.ContainsRune(forbidden, r)
	})
}

func (r outRoute) check(c *bridge.Checker, at string, earlier []outRoute) {
	c.Out(at, r.OutKeys)
	if r.Subject != "" && (safeSubject(r.Subject) != r.Subject || len(r.Subject) > longestSubject) {
		c.Refuse(at+"subject", "expected a subject such as hq.orders, of up to %d bytes, with no wildcard, whitespace, "+
			"empty token or prefix that NATS reserves, got %.80q", longestSubject, r.Subject)
	}
	if slices.ContainsFunc(earlier, func(other outRoute) bool { return other.Stream == r.Stream && other.Subject == r.Subject }) {
		c.Refuse(at+"stream", "an earlier out route has the same stream and subject")
	}
}

// Plan describes the routes. A route without a filter counts as matching every subject, because a remote stream's
// subjects are unknown here and can change.
func (k *keys) Plan() *bridge.Plan {
	p := &bridge.Plan{Name: k.Name, Address: k.address, In: make([]bridge.PlannedRoute, len(k.In)), Out: make([]bridge.PlannedRoute, len(k.Out))}
	for i, r := range k.In {
		p.In[i] = (bridge.PlannedRoute{Stream: r.Stream, Topic: r.filter()})
		if r.Subject == "" {
			p.In[i].Note = fmt.Sprintf("remote stream %q (any subject, since it names none)", r.RemoteStream)
		}
	}
	for i, r := range k.Out {
		p.Out[i] = (bridge.PlannedRoute{Stream: r.Stream, Topic: r.Subject})
		if r.Subject == "" {
			p.Out[i].Note = "any subject, since it names none"
		}
	}
	return p
}

// consumer returns the name of an in route's durable consumer. Like a group's name, it
// does not depend on the route's place in the file.
func (k *keys) consumer(r inRoute) string {
	return "weir-" + strings.ReplaceAll(k.Name, ".", "_") + "-" + digest(k.Name, r.RemoteStream, r.filter(), r.Stream)
}

// stateKey returns a key for Tx.SetState that is this bridge's alone.
func (k *keys) stateKey(name string) string { return typeName + "/" + k.Name + "/" + name }

// digest returns a hash of some texts, as 16 hex digits. Both sides store digests, so the algorithm must never change.
func digest(texts ...string) string {
	h := sha256.New()
	for _, text := range texts {
		_, _ = fmt.Fprintf(h, "%d:%s", len(text), text)
	}
	return fmt.Sprintf("%.8x", h.Sum(nil))
}
