package natsbridge

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const patience = time.Minute

var (
	eventsStream = jetstream.StreamConfig{Name: "EVENTS", Subjects: []string{"events.>"}}
	ordersStream = jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"hq.>"}}
)

// server is a real nats-server, and the test's own client of it.
type server struct {
	*testserver.NATS
	t  *testing.T
	nc *nats.Conn
	js jetstream.JetStream
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// startServer takes the text of a configuration file.
func startServer(t *testing.T, conf string, streams ...jetstream.StreamConfig) *server {
	s := &server{NATS: testserver.StartNATS(t, "--config", writeFile(t, "debug: false\n"+conf)), t: t}
	s.dial()
	for _, stream := range streams {
		s.create(stream)
	}
	return s
}

func (s *server) dial(options ...nats.Option) {
	s.nc = must(nats.Connect(s.Addr, append(options, nats.NoReconnect())...))
	s.t.Cleanup(s.nc.Close)
	s.js = must(jetstream.New(s.nc, jetstream.WithDefaultTimeout(patience)))
}

func (s *server) revive() {
	s.Start()
	s.dial()
}

func (s *server) ok(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) create(conf jetstream.StreamConfig) {
	must(s.js.CreateOrUpdateStream(s.t.Context(), conf))
}

func (s *server) stream(name string) jetstream.Stream { return must(s.js.Stream(s.t.Context(), name)) }

// store publishes to JetStream, and returns the payloads once it has them.
func (s *server) store(subject string, payloads ...string) []string {
	var acks []jetstream.PubAckFuture
	for _, payload := range payloads {
		acks = append(acks, must(s.js.PublishAsync(subject, []byte(payload))))
	}
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			s.t.Fatal(err)
		}
	}
	return payloads
}

func (s *server) listen(subject string) *nats.Subscription {
	sub := must(s.nc.SubscribeSync(subject))
	s.ok(s.nc.Flush())
	return sub
}

// contents waits until a stream has n messages or more, and returns them all.
func (s *server) contents(name string, n int) (all []jetstream.Msg) {
	s.t.Helper()
	var count int
	testserver.Eventually(s.t, "messages in "+name, func() bool {
		count = int(s.stream(name).CachedInfo().State.Msgs)
		return count >= n
	})
	reader := must(s.js.CreateConsumer(s.t.Context(), name, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy}))
	for msg := range must(reader.Fetch(count)).Messages() {
		all = append(all, msg)
	}
	return all
}

// expectOrders leaves out the payloads of other publishers, which start with "-".
func (s *server) expectOrders(want ...string) {
	s.t.Helper()
	var got []string
	for _, msg := range s.contents("ORDERS", len(want)) {
		if payload := string(msg.Data()); !strings.HasPrefix(payload, "-") {
			got = append(got, payload)
		}
	}
	expectSame(s.t, got, want)
}

// consumer returns the one consumer of EVENTS.
func (s *server) consumer() *jetstream.ConsumerInfo {
	s.t.Helper()
	var all []*jetstream.ConsumerInfo
	for info := range s.stream("EVENTS").ListConsumers(s.t.Context()).Info() {
		all = append(all, info)
	}
	if len(all) != 1 {
		s.t.Fatalf("EVENTS has %d consumers", len(all))
	}
	return all[0]
}

// hurry has that consumer deliver again soon what is not acknowledged.
func (s *server) hurry() {
	conf := s.consumer().Config
	conf.AckWait = 100 * time.Millisecond
	must(s.js.UpdateConsumer(s.t.Context(), "EVENTS", conf))
}

func (s *server) awaitAcks() {
	s.t.Helper()
	testserver.Eventually(s.t, "every acknowledgement", func() bool {
		info := s.consumer()
		return info.NumAckPending == 0 && info.NumPending == 0
	})
}
