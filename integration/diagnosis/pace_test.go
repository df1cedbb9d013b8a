package diagnosis

import (
	"net/http"
	"testing"
	"time"
)

func TestOldBacklogIsCatchingUpAndThenFallingBehind(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		n.fill("s", 6000)
		pass(10 * time.Minute)
		n.work("s", "w", 50, 500*time.Millisecond)
		pass(3 * time.Second)
		if f := n.expect("", "info catching_up s")[0]; f.ETA < 45_000 || f.ETA > 80_000 {
			t.Errorf("with 57 s to go: %+v", f)
		}
		pass(27 * time.Second)
		if f := n.expect("", "info catching_up s")[0]; f.ETA < 28_000 || f.ETA > 33_000 {
			t.Errorf("with 30 s to go: %+v", f)
		}
		pass(35 * time.Second)
		n.expect("")

		n.fill("s", 2000) // a burst is no trend
		for range 5 {
			pass(3 * time.Second)
			n.expect("", "info catching_up s")
		}
		for range 20 {
			n.fill("s", 150)
			pass(time.Second)
		}
		n.expect("", "warning falling_behind s")
		n.work("s", "second", 50, 250*time.Millisecond)
		pass(3 * time.Second)
		n.expect("", "info catching_up s")
	})
}

func TestStandingBacklogIsNoTrend(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		n.fill("s", 1000)
		n.work("s", "w", 100, 5*time.Second)
		for second := range 200 {
			next := time.Now().Add(time.Second)
			if n.fill("s", 20); second > 70 {
				var answer struct{ Findings []finding }
				n.call("GET /api/v1/diagnosis", &answer)
				if found := answer.Findings; len(found) > 0 && found[0].ETA < 5*time.Minute.Milliseconds() {
					t.Fatalf("after %d s: %+v", second, found)
				}
			}
			pass(time.Until(next))
		}
	})
}

func TestGroupsThatMakeNoProgress(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		for _, stream := range []string{"hung", "keyed", "failing"} {
			n.fill(stream, 3)
		}
		n.do("XADD keyed * f other")
		n.do("WEIR.POLICY SET hung g max_pending 1")
		n.do("WEIR.POLICY SET keyed g order_by f")
		n.do("WEIR.POLICY SET failing g backoff 1h ack_wait 1s")
		for _, stream := range []string{"hung", "keyed", "failing"} {
			n.do("XREADGROUP GROUP g w STREAMS %s >", stream)
		}
		pass(5 * time.Second)
		n.expect("", "info at_max_pending hung", "info held_by_key keyed", "info retrying failing")
		pass(time.Minute)
		n.expect("", "warning stalled hung", "warning old_pending hung", "warning old_pending keyed",
			"warning at_max_pending hung", "warning held_by_key keyed", "info retrying failing")
	})
}

func TestBacklogThatGrowsWhileNothingIsSettled(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		for stream, entries := range map[string]int{"hung": 5, "unacked": 5, "batches": 200, "burst": 1, "rare": 1} {
			n.fill(stream, entries)
			n.do("WEIR.POLICY SET %s g ack_wait 5m", stream)
		}
		n.do("XREADGROUP GROUP g w STREAMS hung >")
		n.work("batches", "w", 1000, 40*time.Second)
		n.work("burst", "w", 1, 2*time.Minute)
		n.work("rare", "w", 1, 2*time.Minute)
		for second := range 130 {
			next := time.Now().Add(time.Second)
			n.fill("batches", 5)
			if second < 20 { // the finding outlasts the appends
				n.fill("hung", 5)
				n.fill("unacked", 5)
				n.do("XREADGROUP GROUP g w COUNT 1 STREAMS unacked >")
			}
			if second == 5 {
				n.fill("burst", 50)
			} else if second%30 == 0 {
				n.fill("rare", 1)
			}
			var answer struct{ Findings []finding }
			n.call("GET /api/v1/diagnosis", &answer)
			var alarms []string
			for _, f := range answer.Findings {
				if f.Severity != "info" {
					alarms = append(alarms, f.Code+" "+f.Stream)
				}
			}
			if second < 14 {
				equal(t, alarms, "[]")
			} else if second > 17 {
				equal(t, alarms, "[stalled hung stalled unacked]")
			}
			pass(time.Until(next))
		}
		contains(t, n.expect("?stream=hung", "warning stalled hung")[0].Cause, "the lag has grown by")
		n.call("POST /api/v1/streams/hung/groups/g/pause", nil)
		n.expect("?stream=hung", "info paused hung")
		n.call("POST /api/v1/streams/hung/groups/g/resume", nil)
		n.expect("?stream=hung", "ok working hung")
	})
}

type sample struct {
	At                              int64 `json:"at_ms"`
	Appended, Settled, Lag, Pending int64
}

func (n *node) history(query string) (first, last sample, all []sample) {
	n.t.Helper()
	var answer struct{ Samples []sample }
	equal(n.t, n.call("GET /api/v1/history"+query, &answer), http.StatusOK)
	return answer.Samples[0], answer.Samples[len(answer.Samples)-1], answer.Samples
}

func TestHistoryHasTheLastHour(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.start(1, "")
		n.fill("idle", 7)
		n.fill("deleted", 9)
		n.fill("s", 0)
		n.work("s", "w", 10, 0)
		for range 70 * 4 {
			n.fill("s", 2)
			pass(15 * time.Second)
		}
		n.do("DEL deleted")
		for query, lag := range map[string]int64{"": 7, "?stream=s": 0, "?stream=s&group=g": 0} {
			first, last, all := n.history(query)
			equal(t, []int64{last.At - first.At, last.Lag}, []int64{time.Hour.Milliseconds(), lag})
			if appended := last.Appended - first.Appended; appended < 476 || appended > 484 || last.Settled-first.Settled != appended || len(all) > 182 {
				t.Errorf("%q: %d samples from %+v to %+v", query, len(all), first, last)
			}
			for i := 1; i < len(all); i++ {
				if gap := all[i].At - all[i-1].At; gap < 0 || gap > 90_000 {
					t.Fatalf("%q: %+v follows %+v", query, all[i], all[i-1])
				}
			}
		}
		first, last, all := n.history("?stream=idle&group=g")
		equal(t, []any{len(all), first.Lag, last.Lag}, "[2 7 7]")
		equal(t, n.call("GET /api/v1/history?stream=deleted", nil), http.StatusNotFound)
		equal(t, n.call("GET /api/v1/history?stream=s&group=none", nil), http.StatusNotFound)
		equal(t, n.call("GET /api/v1/history?group=g", nil), http.StatusBadRequest)

		n.restart()
		first, last, _ = n.history("")
		equal(t, []int64{last.Appended - first.Appended, first.Lag, last.Lag}, "[0 7 7]")
	})
}
