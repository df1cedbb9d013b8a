package diagnosis

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/powerloss"
)

func TestEntriesLostUnreadAreCountedAndSinkWithTime(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		streams := []string{"aged", "maxlen", "trimmed", "deleted"}
		for _, stream := range streams {
			n.fill(stream, 0)
			for id := 1; id <= 4; id++ {
				n.do("XADD %s %d f v", stream, id)
			}
		}
		n.do("WEIR.RETENTION SET aged max_age 1s")
		n.do("XADD maxlen MAXLEN 2 * f v")
		n.do("XTRIM trimmed MAXLEN 2")
		n.do("XDEL deleted 3 3 9")
		pass(5 * time.Second)
		for _, stream := range streams {
			n.work(stream, "w", 10, 0)
		}
		expectAll := func(severity string) {
			t.Helper()
			lost := severity + " lost_unread "
			for i, f := range n.expect("", lost+"aged", lost+"maxlen", lost+"trimmed", lost+"deleted") {
				equal(t, f.Count, 4-i)
			}
			n.expect("?stream=aged", lost+"aged")
		}
		pass(time.Second)
		expectAll("critical")
		pass(11 * time.Minute)
		expectAll("warning")
		pass(50 * time.Minute)
		expectAll("info")
		n.restart()
		expectAll("info")
	})
}

// Retention runs while the first round of samples does.
func TestEntriesThatAgeOutAtTheStartAreAFreshLoss(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		const streams = 300 // more than a round takes at once
		for i := range streams {
			n.fill(fmt.Sprint("s", i), 2)
			n.do("XTRIM s%d MAXLEN 1", i)
			n.do("WEIR.RETENTION SET s%d max_age 1m", i)
		}
		must(t, n.broker.Close())
		pass(time.Hour)
		n.open()
		pass(5 * time.Second)
		for _, f := range n.expect("?limit=300", lossesOf(streams)...) {
			contains(t, f.Cause, "The latest run of losses took 1 entry")
		}
	})
}

func lossesOf(streams int) (want []string) {
	for i := range streams {
		want = append(want, fmt.Sprint("critical lost_unread s", i))
	}
	slices.Sort(want)
	return want
}

func TestDeadLettersAndRefusedAppends(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		for _, stream := range []string{"s", "bare"} {
			n.fill(stream, 0)
			n.do("XADD %s 1 f v", stream)
			n.do("XADD %s 2 f v", stream)
			n.do("XREADGROUP GROUP g w STREAMS %s >", stream)
		}
		n.do("XADD dead * f v")
		n.do("WEIR.RETENTION SET dead max_entries 2 when_full refuse")
		n.do("WEIR.POLICY SET s g dead_letter dead")
		n.do("WEIR.TERM s g w 1-0 2-0")
		n.do("WEIR.TERM bare g w 1-0 2-0")
		n.do("XADD spent 18446744073709551615-18446744073709551615 f v")
		pass(5 * time.Second)
		found := n.expect("", "critical refusing_appends dead", "critical refusing_appends spent", "critical dead_letters_refused s",
			"warning dead_letters dead", "warning abandoned bare")
		contains(t, found[0].Cause, "max_entries of 2")
		equal(t, found[3].Command, "weir redrive dead")

		n.fill("kept", 2)
		n.do("WEIR.RETENTION SET kept max_entries 2 keep_unacked yes")
		contains(t, n.expect("?stream=kept", "critical refusing_appends kept", "critical no_members kept")[0].Cause, `group "g"`)
		n.work("kept", "w", 1, 0)
		pass(time.Second)
		n.expect("?stream=kept", "ok caught_up kept")
	})
}

func TestFullAndStalledDisk(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		n.do("XADD s * f v")
		n.disk.SetCapacity(400 << 20)
		n.expect("", "warning disk_nearly_full")
		n.disk.SetCapacity(200 << 20)
		pass(time.Second)
		n.expect("", "critical disk_full")
		n.disk.SetCapacity(1 << 40)
		pass(time.Second)
		n.expect("")

		mended := make(chan struct{})
		n.disk.SetBefore(func(op powerloss.Op) error {
			if op.Kind == powerloss.Sync {
				<-mended
			}
			return nil
		})
		w.workers.Go(func() { n.redis.Do(t.Context(), "XADD", "s", "*", "f", "v") })
		pass(100 * time.Millisecond)
		defer close(mended)
		n.expect("", "critical disk_stalled")
		for range 3 { // these fill the next batch
			w.workers.Go(func() { n.redis.Do(t.Context(), "XADD", "s", "*", "f", make([]byte, 600<<10)) })
		}
		pass(100 * time.Millisecond)
		n.expect("", "critical disk_stalled")
	})
}

func TestValuesNearAndAtTheirLimit(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "limits: {max_value_memory: 1MiB}")
		n.do("SETRANGE a 800000 x")
		n.expect("")
		n.do("SETRANGE b 160000 x")
		n.expect("", "warning memory_nearly_full max_value_memory")
		refuse := func() { contains(t, n.redis.SetRange(t.Context(), "c", 200_000, "x").String(), "OOM") }
		refuse()
		contains(t, n.expect("", "critical memory_full max_value_memory")[0].Cause, "of their 1.0 MiB")
		refuse()
		pass(2 * time.Minute) // in which nobody asks
		n.expect("", "warning memory_nearly_full max_value_memory")
		n.do("DEL a")
		n.expect("")
	})
}

func TestIndexesAtTheirLimit(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "limits: {max_index_memory: 1MiB}\nstreams: {keys: {retention: {max_per_subject: 1}}}")
		n.expect("")
		var err error
		for i := 0; err == nil && i < 10_000; i++ {
			err = n.redis.Do(t.Context(), "XADD", "keys", "*", "_subject", strconv.Itoa(i)+strings.Repeat("x", 4000)).Err()
		}
		n.expect("", "critical memory_full max_index_memory")
		n.do("XTRIM keys MAXLEN 0")
		pass(2 * time.Minute)
		n.expect("")
	})
}

func TestUsersSeeOnlyWhatTheyMay(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, `users:
  - {name: default, password: a long password, admin: true}
  - {name: monitor, password: a long password, monitor: true}
  - {name: shop, password: a long password, streams: {read: ["shop*"]}, subjects: {read: ["shop.>"]}}
`)
		n.redis.Options().Password = "a long password"
		n.fill("shop", 1)
		n.fill("secret", 2)
		for _, subject := range []string{"shop.new", "shop.new", "secret.new", "_INBOX.1"} {
			n.do("PUBLISH %s hello", subject)
		}
		n.login = "monitor:a%20long%20password@"
		found := n.expect("", "critical no_members secret", "critical no_members shop", "info uncaptured shop.new", "info uncaptured secret.new")
		equal(t, []any{found[2].Count, found[2].Command}, "[2 weir stream edit shop --subjects shop.new]")
		equal(t, n.call("GET /api/v1/history", nil), http.StatusOK)

		n.login = "shop:a%20long%20password@"
		n.expect("", "critical no_members shop", "info uncaptured shop.new")
		for _, path := range []string{"diagnosis?stream=secret", "diagnosis?stream=none", "history?stream=secret", "history"} {
			equal(t, n.call("GET /api/v1/"+path, nil), http.StatusForbidden)
		}
		equal(t, n.call("GET /api/v1/diagnosis?stream=shop2", nil), http.StatusNotFound)
		pass(11 * time.Minute)
		n.expect("", "critical no_members shop")
	})
}
