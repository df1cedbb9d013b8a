package jetstream

import (
	"strings"

	"github.com/weirmq/weir/adapters/nats/internal/protocol"
)

// Observable has the filters of what clients send to JetStream, and subscribers may watch.
var Observable = []string{apiPrefix + ">", ackPrefix + ">", flowPrefix + ">"}

// StreamOf returns the stream that a request, a pull or an acknowledgement is about. It reports false if the subject
// names none, or if Weir does not know the request.
func StreamOf(subject string) (stream string, ok bool) {
	if rest, isAck := strings.CutPrefix(subject, ackPrefix); isAck {
		t, ok := parseAckSubject(rest)
		return t.stream, ok
	}
	prefixes := []string{nextPrefix, flowPrefix, apiPrefix + "DIRECT.GET."}
	for _, e := range endpoints {
		if e.names > 0 {
			prefixes = append(prefixes, apiPrefix+e.path+".")
		}
	}
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(subject, prefix); ok {
			stream, _, _ = strings.Cut(rest, ".")
			return protocol.UnescapeName(stream), true
		}
	}
	return "", false
}
