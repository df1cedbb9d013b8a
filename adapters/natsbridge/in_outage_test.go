package natsbridge

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// finish expects exactly want in "events", once the remote has nothing left to deliver.
func finish(s *server, w *weir, want []string) {
	s.t.Helper()
	w.expect("events", want...)
	s.hurry()
	want = append(want, s.store("events.end", "end")...)
	s.awaitAcks()
	w.expect("events", want...)
}

func snapshot(t *testing.T, dir string) string {
	copied := t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	return copied
}

func TestConnectionCutOnTheWayIn(t *testing.T) {
	t.Parallel()
	for name, pick := range map[string]func(frame) bool{"before the commit": frame.isDelivery, "between commit and ack": frame.isAck} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t, "", eventsStream)
			want := s.store("events.a", numbers(0, 1000)...)
			p := startTap(t, s.Addr)
			p.cutEvery(70, 3, pick)
			finish(s, connect(t, p.addr, pulled).awaitTimes(4, connected), want)
		})
	}
}

func TestLostDeliveryKeepsItsPlaceAndHeaders(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	s.store("events.a", "0")
	must(s.js.PublishMsg(t.Context(), &nats.Msg{Subject: "events.lost", Header: nats.Header{"a": {"b"}}, Data: []byte("1")}))
	s.store("events.a", "2")
	p := startTap(t, s.Addr)
	var lost atomic.Bool
	p.drop(func(f frame) bool { return strings.HasPrefix(f.text, "HMSG events.lost") && !lost.Swap(true) })
	w := connect(t, p.addr, pulled).await("a delivery went missing")
	finish(s, w, numbers(0, 3))
	if m := w.messages("events", 3)[1]; m.Subject != "events.lost" || len(m.Headers) != 1 || m.Headers[0].Value != "b" {
		t.Errorf("stored %+v", m)
	}
}

func TestWeirRestartsWithEveryAckLost(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	p := startTap(t, s.Addr)
	dropped := p.drop(frame.isAck)
	w := connect(t, p.addr, pulled)
	want := s.store("events.a", numbers(0, 300)...)
	testserver.Eventually(t, "the acks", func() bool { return dropped.Load() == 300 })
	finish(s, w.stop().again(s.Addr, pulled), want)
}

// A crash in a sync may keep that batch or lose it.
func TestWeirCrashesInASync(t *testing.T) {
	t.Parallel()
	for _, kept := range []bool{true, false} {
		s := startServer(t, "", eventsStream)
		want := s.store("events.a", "synced")
		w := connect(t, s.Addr, pulled)
		s.awaitAcks()
		before := snapshot(t, w.stop().dir)
		w = w.again(s.Addr, pulled)
		hold := w.b.HoldSync()
		want = append(want, s.store("events.a", numbers(0, 100)...)...)
		w.expect("events", want...)
		if hold.Fail(); w.b.Close() == nil || s.consumer().AckFloor.Stream != 1 {
			t.Fatal("the failed sync went unreported, or was acknowledged")
		}
		if !kept {
			w.dir = before
		}
		finish(s, w.again(s.Addr, pulled), want)
	}
}

func TestWeirRestoredFromABackupReadsAgain(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	w := connect(t, s.Addr, pulled).stop()
	backup := snapshot(t, w.dir)
	want := s.store("events.a", numbers(0, batchMessages+10)...)
	w = w.again(s.Addr, pulled)
	s.awaitAcks()
	w.stop().dir = backup
	finish(s, w.again(s.Addr, pulled), want)
}

func TestNewDataDirectoryCarriesOnFromTheConsumer(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	p := startTap(t, s.Addr)
	w := connect(t, p.addr, pulled)
	s.store("events.a", "acknowledged")
	s.awaitAcks()
	p.drop(frame.isAck)
	w.expect("events", "acknowledged", s.store("events.a", "pending")[0])
	w.stop()
	finish(s, connect(t, s.Addr, pulled), []string{"pending"})
}

func TestConsumerDeleted(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	w := connect(t, s.Addr, pulled)
	w.expect("events", s.store("events.a", "0", "1")...)
	s.ok(s.js.DeleteConsumer(t.Context(), "EVENTS", s.consumer().Name))
	s.store("events.a", "2")
	finish(s, w, numbers(0, 3))
}

func TestRemoteStreamMadeAnew(t *testing.T) {
	t.Parallel()
	s := startServer(t, "", eventsStream)
	const route = "in: [{remote_stream: EVENTS, start: end, stream: events}]"
	w := connect(t, s.Addr, route)
	remake := func(payloads ...string) {
		s.ok(s.js.DeleteStream(t.Context(), "EVENTS"))
		s.create(eventsStream)
		s.store("events.a", payloads...)
	}
	w.expect("events", s.store("events.a", numbers(0, 3)...)...)
	remake("3", "4")
	w.await("made anew, and is read").expect("events", numbers(0, 5)...)
	w.stop()
	remake(numbers(5, 10)...)
	finish(s, w.again(s.Addr, route), numbers(0, 10))
}

// The remote syncs every two minutes, so after a power cut it uses numbers again.
func TestRemoteStreamGoesBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		lost  string
		after int
	}{{"", 2}, {"", 20}, {"EVENTS/msgs", 2}, {"EVENTS/msgs", 20}} {
		s := startServer(t, "", eventsStream)
		dir := regexp.MustCompile(`Store Directory: "(.*)"`).FindStringSubmatch(s.Output())[1]
		dir = filepath.Join(dir, "$G", "streams", c.lost)
		s.store("events.a", numbers(0, 5)...)
		s.Stop()
		earlier := snapshot(t, dir)
		s.revive()
		s.store("events.a", numbers(5, 10)...)
		w := connect(t, s.Addr, pulled)
		s.awaitAcks()
		w.stop()
		s.Stop()
		s.ok(os.RemoveAll(dir))
		s.ok(os.CopyFS(dir, os.DirFS(earlier)))
		s.revive()
		s.store("events.a", numbers(10, 10+c.after)...)
		finish(s, w.again(s.Addr, pulled).await("gone back.*after=5 was=10"), numbers(0, 10+c.after))
	}
}
