package jetstream

import (
	"runtime"
	"strings"
	"testing"
	"unsafe"
	"weak"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
)

// patient is Inboxes that all have subscribers. It serves no push consumer.
type patient struct{ Inboxes }

func (patient) Send(*broker.Tx, Inbox, Message)                  {}
func (patient) State(*broker.Tx, Inbox, *broker.Feed) InboxState { return Ready }

// An operation's subjects are parts of chunks, which no limit counts.
func TestNothingKeepsTheMemoryOfASubject(t *testing.T) {
	b := adaptertest.Start(t, "adapters: []")
	var js *JetStream
	b.Must(func(tx *broker.Tx) error { js = Open(tx, patient{}, "", b.Broker); return nil })
	chunks := map[string]weak.Pointer[byte]{}
	cut := func(subject string) string {
		chunk := subject + strings.Repeat(" ", 2<<10)
		chunks[subject] = weak.Make(unsafe.StringData(chunk))
		return chunk[:len(subject)]
	}
	js.Request(t.Context(), b.Broker, Inbox{}, cut(apiPrefix+"STREAM.CREATE.S"), []byte(`{"name":"S"}`))
	js.Request(t.Context(), b.Broker, Inbox{}, cut(apiPrefix+"CONSUMER.CREATE.S.C"), []byte(`{"stream_name":"S","config":{"durable_name":"C","ack_policy":"explicit"}}`))
	b.Must(func(tx *broker.Tx) error {
		if js.Consume(tx, cut(nextPrefix+"S.C"), cut("inbox"), nil) != Done || js.consumers["S"]["C"] == nil {
			t.Error("the pull does not wait")
		}
		return nil
	})
	runtime.GC()
	for subject, chunk := range chunks {
		if chunk.Value() != nil {
			t.Errorf("the chunk of %s is kept", subject)
		}
	}
	runtime.KeepAlive(js)
}
