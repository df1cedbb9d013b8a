package integration

import (
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// Workers that are subscribed when the broker is killed only have to subscribe again, as a client does when it
// reconnects. No job is lost, and none comes back after its ack was confirmed.
func TestPushWorkersAcrossAKill(t *testing.T) {
	testserver.SkipIfShort(t)
	t.Parallel()
	const jobs, killAt = 600, 200
	w := startWeir(t, fourProtocols)
	js := w.jetStream()
	older, err := js.Conn().JetStream()
	must(t, err)
	_, err = older.AddStream(&nats.StreamConfig{Name: "JOBS", Subjects: []string{"jobs"}})
	must(t, err)
	_, err = older.AddConsumer("JOBS", &nats.ConsumerConfig{
		Durable: "workers", DeliverSubject: "work", DeliverGroup: "workers", AckPolicy: nats.AckExplicitPolicy, AckWait: 500 * time.Millisecond, MaxAckPending: 50,
	})
	must(t, err)
	for i := range jobs {
		_, err = js.PublishAsync("jobs", []byte(strconv.Itoa(i)))
		must(t, err)
	}
	<-js.PublishAsyncComplete()

	var mu sync.Mutex
	seen, confirmedBefore := map[string]bool{}, map[string]bool{}
	count := func() int { mu.Lock(); defer mu.Unlock(); return len(seen) }
	startWorkers := func(handle func(m *nats.Msg, job string)) {
		for range 3 {
			_, err := w.jetStream().Conn().QueueSubscribe("work", "workers", func(m *nats.Msg) {
				mu.Lock()
				defer mu.Unlock()
				handle(m, string(m.Data))
			})
			must(t, err)
		}
	}
	startWorkers(func(m *nats.Msg, job string) {
		if len(seen) < killAt { // later jobs die with the broker
			seen[job], confirmedBefore[job] = true, m.AckSync() == nil
		}
	})
	testserver.Eventually(t, "the first jobs", func() bool { return count() == killAt })
	w.Kill()
	w.start()
	startWorkers(func(m *nats.Msg, job string) {
		if seen[job] = true; confirmedBefore[job] {
			t.Errorf("job %s came back", job)
		}
		_ = m.Ack() // otherwise it comes again
	})
	testserver.Eventually(t, "all the jobs", func() bool { return count() == jobs })
}

func TestTheHTTPAPIShowsTheDeadlineOfAPause(t *testing.T) {
	t.Parallel()
	w := startWeir(t, `adapters: [{type: nats, listen: "127.0.0.1:0"}, {type: admin, listen: "127.0.0.1:0"}]
streams: {orders: {groups: {billing: {}}}}`)
	until := time.Now().Add(time.Hour).Truncate(time.Millisecond)
	_, err := w.jetStream().PauseConsumer(t.Context(), "orders", "billing", until)
	must(t, err)
	var view struct {
		Until int64 `json:"paused_until_ms"`
	}
	must(t, callGroup(t.Context(), w.addr("admin"), http.MethodGet, "billing", "", &view))
	expectEqual(t, "the deadline", view.Until, until.UnixMilli())
}
