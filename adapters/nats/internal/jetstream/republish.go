package jetstream

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/subject"
)

// maxHops is how often a message is republished from stream to stream. It ends a loop.
const maxHops = 8

// republishConfig says where a stream publishes a copy of each message that it stores.
type republishConfig struct {
	Source      string `json:"src,omitempty"`
	Destination string `json:"dest"`
	HeadersOnly bool   `json:"headers_only,omitempty"`
}

// placeholder matches a token of a destination that stands for the source's nth "*".
var placeholder = regexp.MustCompile(`^(?:\$|\{\{ *[wW]ildcard *\( *)(\d{1,3})(?: *\) *\}\})?$`)

// wildcardNumber returns the n of a token that is "$n" or "{{wildcard(n)}}", and otherwise 0.
func wildcardNumber(token string) (n int) {
	if strings.HasPrefix(token, "$") != strings.HasSuffix(token, "}}") {
		if match := placeholder.FindStringSubmatch(token); match != nil {
			n, _ = strconv.Atoi(match[1])
		}
	}
	return n
}

// destinationOf maps a subject that matches the source. Given the source itself, it returns a filter for all the
// destination's subjects. It reports false if the destination has a wildcard that the source lacks.
func (c *republishConfig) destinationOf(from string) (to string, ok bool) {
	var starred []string
	var tail string
	for token := range strings.SplitSeq(c.Source, ".") {
		if token == ">" {
			tail = from
		}
		part, rest, _ := strings.Cut(from, ".")
		if from = rest; token == "*" {
			starred = append(starred, part)
		}
	}
	tokens := strings.Split(c.Destination, ".")
	for i, token := range tokens {
		switch n := wildcardNumber(token); {
		case n > len(starred), token == "*":
			return "", false
		case n > 0:
			tokens[i] = starred[n-1]
		case token == ">" && i == len(tokens)-1:
			tokens[i] = tail
		}
	}
	return strings.Join(tokens, "."), strings.HasSuffix(c.Source, ">") == strings.HasSuffix(c.Destination, ">")
}

// checkChange refuses a republish that a stream with those subjects cannot have. Like a capture, a new one needs the
// user's rights to all the subjects of its destination.
func (c *republishConfig) checkChange(user *broker.User, captured []string, present *republishConfig) error {
	if *c == (republishConfig{}) {
		return nil
	}
	to, ok := c.destinationOf(c.Source)
	switch {
	case strings.Contains(to, "{{"):
		return badStream.unsupported("a function other than wildcard in a republish destination")
	case !ok || subject.CheckFilter(c.Source) != nil || subject.CheckFilter(to) != nil || strings.HasPrefix(to, "$JS."):
		return badStream.with("stream configuration for republish with transform from %.200q to %.200q not valid", c.Source, c.Destination)
	case slices.ContainsFunc(captured, func(filter string) bool { return subject.Overlap(filter, to) }):
		return badStream.with("stream configuration for republish destination forms a cycle")
	case *c == *present:
		return nil
	}
	return user.MayCapture(to)
}

// setRepublishing marks a stream for republish, or removes its mark.
func setRepublishing(tx *broker.Tx, stream string, c *streamConfig) error {
	if c.Republish == (republishConfig{}) {
		return tx.SetStreamNote(stream, republishNote, "")
	}
	return cmp.Or(tx.SetStreamNote(stream, republishNote, "1"), tx.IndexSubjects(stream)) // for Nats-Last-Sequence
}

// positionHeaders say where a message is stored. Direct gets and republishing add them.
var positionHeaders = []string{"Nats-Stream", "Nats-Subject", "Nats-Sequence", "Nats-Time-Stamp", "Nats-Last-Sequence", "Nats-Num-Pending"}

// withoutPosition removes the positionHeaders that a message was stored with. Clients read the first header of a name,
// so they would take those for the ones that Weir adds.
func withoutPosition(m broker.Message) broker.Message {
	m.Headers = slices.DeleteFunc(m.Headers, func(h broker.Header) bool { return slices.Contains(positionHeaders, h.Name) })
	return m
}

// republish publishes a copy of a new entry, whichever protocol added it.
func (js *JetStream) republish(tx *broker.Tx, added broker.Relayed) {
	c, m := &js.streamNote(tx, added.Stream).Config.Republish, broker.MessageOf(added.Stream, added.Entry)
	if !subject.Match(c.Source, m.Subject) {
		return
	} else if added.Hops >= maxHops {
		tx.Lost(countRefused, "messages were not republished again, because streams republish in a loop", "stream", added.Stream)
		return
	}
	m.Headers = append(withoutPosition(m).Headers,
		broker.Header{Name: "Nats-Stream", Value: protocol.EscapeName(added.Stream)},
		broker.Header{Name: "Nats-Subject", Value: m.Subject},
		numberHeader("Nats-Sequence", added.Entry.Ordinal),
		broker.Header{Name: "Nats-Time-Stamp", Value: timeOf(added.Entry.ID).Format(time.RFC3339Nano)},
		numberHeader("Nats-Last-Sequence", added.Previous))
	if c.HeadersOnly {
		m.Headers = slices.DeleteFunc(m.Headers, func(h broker.Header) bool { return h.Name == "Entry-Encoding" })
		m.Headers, m.Payload = append(m.Headers, numberHeader("Nats-Msg-Size", uint64(len(m.Payload)))), nil
	}
	m.Subject, _ = c.destinationOf(m.Subject)
	if _, err := tx.PublishNow(m, broker.PublishOptions{Kept: true}); err != nil {
		tx.Lost(countRefused, "republished messages were refused", "stream", added.Stream, "reason", err)
	}
}
