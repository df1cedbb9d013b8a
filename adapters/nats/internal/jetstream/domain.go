package jetstream

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
)

const maxDomain = 255

// Domain is a second name for the API: clients may send to $JS.<domain>.API.… in place of $JS.API.….
type Domain string

// Check returns the reason why d cannot be a domain, or nil. The empty Domain is none, and is valid.
func (d Domain) Check() error {
	switch name := string(d); {
	case name == "":
	case len(name) > maxDomain:
		return fmt.Errorf("expected at most %d bytes, got %d", maxDomain, len(name))
	case strings.ContainsAny(name, ".*>") || protocol.SafeSubject(name) != name:
		return fmt.Errorf("expected a name without whitespace, '.', '*' or '>', got %q", name)
	case slices.Contains([]string{"ACK", "EVENT", "FC", "SNAPSHOT"}, name):
		return errors.New("JetStream itself uses the subjects under $JS." + name)
	}
	return nil
}

// Resolve returns what a subject that a client publishes on stands for. Only the API and the subjects of buckets are
// reached through a domain. Any other subject stands for itself.
func (d Domain) Resolve(subject string) string {
	rest := subject
	for _, part := range [...]string{"$JS.", string(d), ".API."} {
		var ok bool
		if rest, ok = strings.CutPrefix(rest, part); !ok {
			return subject
		}
	}
	switch first, more, _ := strings.Cut(rest, "."); first {
	case "INFO":
		if rest == first {
			return apiPrefix + "INFO"
		}
	case "STREAM", "CONSUMER", "DIRECT", "META", "SERVER", "ACCOUNT":
		if more != "" {
			return apiPrefix + rest
		}
	case "$KV", "$OBJ":
		if more != "" {
			return rest
		}
	}
	return subject
}
