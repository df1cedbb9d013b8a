package admin

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

// scrape returns the samples by name and labels, without "weir_".
func (c client) scrape() map[string]float64 {
	c.t.Helper()
	response, samples := c.open("GET /metrics"), map[string]float64{}
	equal(c.t, response.StatusCode, http.StatusOK)
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if line, ours := strings.CutPrefix(lines.Text(), "weir_"); ours {
			i := strings.LastIndexByte(line, ' ')
			samples[line[:i]], _ = strconv.ParseFloat(line[i+1:], 64)
		}
	}
	return samples
}

func expectSamples(t *testing.T, got, want map[string]float64) {
	t.Helper()
	for series, value := range want {
		if sample, ok := got[series]; !ok || sample != value {
			t.Errorf("%s is %v (%v), want %v", series, sample, ok, value)
		}
	}
}

func TestMetrics(t *testing.T) {
	c, began := start(t, plain+"streams: {jobs: {groups: {workers: {dead_letter: dead}}}}"), time.Now()
	c.add("1-0", "2-0", "3-0", "4-0", "5-0")
	c.expect("POST "+workers+`/fetch {"count":4}`, `{}`)
	c.expect("POST "+workers+`/ack {"ids":["1-0"]}`, `{}`)
	c.expect("POST "+workers+`/term {"ids":["2-0"]}`, `{}`)
	c.b.Must(func(tx *broker.Tx) error {
		tx.Count("mqtt_dropped", 7)
		_, err := tx.Claim("jobs", "workers", "other", []core.ID{{Ms: 3}}, core.ClaimOptions{})
		return err
	})
	const of = `{group="workers",stream="jobs"}`
	got := c.scrape()
	expectSamples(t, got, map[string]float64{
		"appended_total": 6, "delivered_total": 5, "redelivered_total": 1, "acked_total": 1, "dead_lettered_total": 1,
		"group_lag" + of: 1, "group_pending" + of: 2, "group_delivered_total" + of: 5, "group_dead_lettered_total" + of: 1,
		`stream_entries{stream="dead"}`: 1, `stream_appended_total{stream="jobs"}`: 5, "streams": 2, "groups": 1,
		`connections{adapter="admin"}`: 1, `adapter_events_total{event="mqtt_dropped"}`: 7, "disk_full": 0,
	})
	// The IDs are not times, so the ages go by arrival.
	if age := got["group_oldest_pending_seconds"+of]; age > time.Since(began).Seconds()+1 || got["group_backlog_age_seconds"+of] < age ||
		got["sync_duration_seconds_count"] < 9 || got["sync_duration_seconds_sum"] <= 0 {
		t.Errorf("got %v", got)
	}
	problems, err := promlint.New(c.open("GET /metrics").Body).Lint()
	must(t, err)
	equal(t, len(problems), 0)

	hold := c.b.HoldSync()
	_, err = c.b.Submit(func(tx *broker.Tx) { _, _ = tx.Append("jobs", [][]byte{[]byte("n"), nil}, core.AppendOptions{}) })
	must(t, err)
	expectSamples(t, c.scrape(), map[string]float64{"appended_total": 7})
	hold.Release()
	c.b.Restart()
	c.base = "http://" + c.b.Addr()
	expectSamples(t, c.scrape(), map[string]float64{"appended_total": 0, "group_acked_total" + of: 0, "group_pending" + of: 2})
}

func TestMetricsOfWhatAGroupHasMissed(t *testing.T) {
	c := start(t, withJobs)
	c.add("1-0", "2-0", "3-0")
	c.b.Must(func(tx *broker.Tx) error {
		_, err := tx.Trim("jobs", core.TrimOptions{By: core.ByMaxLen, MaxLen: 1})
		return err
	})
	c.expect("POST "+workers+`/fetch {"count":1}`, `{}`)
	c.expect("POST "+workers+`/term {"ids":["3-0"]}`, `{}`)
	const of = `{group="workers",stream="jobs"}`
	expectSamples(t, c.scrape(), map[string]float64{"group_trimmed_unread_total" + of: 2, "group_abandoned" + of: 1})
}

func TestSeriesAreBounded(t *testing.T) {
	c := start(t, withJobs)
	crowd(c, 3000)
	got, lag, series := c.scrape(), 0.0, 0
	for name, value := range got {
		if strings.HasPrefix(name, "group_lag{") {
			lag, series = lag+value, series+1
		}
	}
	equal(t, series, mostSeries+1)
	equal(t, lag, 6000.0)
	expectSamples(t, got, map[string]float64{
		`group_lag{group="workers",stream="jobs"}`: 0, `group_lag{group="g",stream="s02000"}`: 3, `stream_entries{stream="jobs"}`: 0,
		`group_lag{group="(other)",stream="(other)"}`: 3003, `stream_entries{stream="(other)"}`: 3003, "streams": 3001,
	})
}

func TestLabelsKeepNamesApart(t *testing.T) {
	long, seen := strings.Repeat("x", longestLabel), map[string]bool{otherLabel: true, "": true}
	for _, text := range []string{"", `""`, otherLabel, `"(other)"`, "\xff", "\xfe", `"\xff"`, `\xff`, long, long + "a", long + "b"} {
		if seen[label(text)] || len(label(text)) > longestLabel {
			t.Errorf("%q is shown as %s", text, label(text))
		}
		seen[label(text)] = true
	}
}

// fakeBridge stores one message and drops one, and then stays up until the test cuts it.
type fakeBridge struct {
	b           *broker.Broker
	log         *bridge.Log
	up, retried chan struct{}
	cut         chan error
}

func (f *fakeBridge) Open(b *broker.Broker) error {
	log, err := bridge.Open(b, "fake", &bridge.Plan{Name: "plant", Address: "remote.example:1", In: []bridge.PlannedRoute{{Stream: "in"}}})
	if err == nil {
		f.b, f.log = b, log
		_, err = bridge.NewOutbound(b, log, []bridge.OutRoute{{Stream: "jobs", Group: "out"}})
	}
	return err
}

func (f *fakeBridge) Serve(ctx context.Context) error {
	in := bridge.StartInbound(f.b, f.log)
	for _, result := range []error{nil, core.ErrTooLarge} {
		in.Offer(bridge.Arrival{Streams: []string{"in"}, Store: func(*broker.Tx, string) error { return result }})
	}
	in.Close()
	first := true
	bridge.Maintain(ctx, f.log, bridge.Link{Run: func(ctx context.Context, up func()) error {
		if first {
			up()
			first = false
			close(f.up)
		} else {
			close(f.retried)
		}
		select {
		case err := <-f.cut:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}})
	return nil
}

func TestBridgesAreShown(t *testing.T) {
	f := &fakeBridge{up: make(chan struct{}), retried: make(chan struct{}), cut: make(chan error)}
	c := start(t, "adapters: ["+testItem+", {type: fake}]",
		broker.AdapterType{Name: "fake", New: func(*config.Config, config.Adapter) (broker.Adapter, error) { return f, nil }})
	c.add("1-0")
	<-f.up
	c.expect("GET /api/v1/bridges", `{"bridges":[{"name":"plant","type":"fake","remote":"remote.example:1","connected":true,"last_error":"","routes":[
		{"direction":"in","stream":"in","carried":1,"dropped":1},{"direction":"out","stream":"jobs","group":"out","carried":0,"lag":1}]}]}`)
	f.cut <- errors.New("it went away")
	<-f.retried
	c.expect("GET /api/v1/bridges", `{"bridges":[{"connected":false,"last_error":"it went away","disconnects":1}]}`)
	got := c.scrape()
	expectSamples(t, got, map[string]float64{
		`bridge_connected{bridge="plant",type="fake"}`:                                         0,
		`bridge_carried_total{bridge="plant",direction="in",group="",stream="in",type="fake"}`: 1,
		`bridge_gaps_total{bridge="plant",direction="in",group="",stream="in",type="fake"}`:    0,
	})

	manual, err := os.ReadFile("../../docs/admin.md")
	must(t, err)
	for series := range got {
		metric, _, _ := strings.Cut(series, "{")
		if !strings.Contains(string(manual), "`weir_"+metric+"`") && !strings.HasPrefix(metric, "sync_duration_seconds_") {
			t.Errorf("the manual lacks weir_%s", metric)
		}
	}
}

// BenchmarkSurvey also reports how long another caller waits to enter the broker meanwhile.
func BenchmarkSurvey(b *testing.B) {
	c := start(b, plain)
	crowd(c, 100_000)
	for _, path := range []string{"/metrics", "/api/v1/streams", "/api/v1/dead-letters"} {
		b.Run(path[strings.LastIndexByte(path, '/')+1:], func(b *testing.B) {
			runtime.GC()
			ctx, stop := context.WithCancel(b.Context())
			result := make(chan []time.Duration)
			go func() {
				var waits []time.Duration
				for tick := time.Tick(time.Millisecond); ctx.Err() == nil; <-tick {
					asked := time.Now()
					_, _ = c.b.Submit(func(*broker.Tx) { waits = append(waits, time.Since(asked)) })
				}
				result <- waits
			}()
			var size int64
			for b.Loop() {
				size, _ = io.Copy(io.Discard, c.open("GET "+path).Body)
			}
			stop()
			if waits := slices.Sorted(slices.Values(<-result)); len(waits) > 0 {
				b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-wait-ms")
				b.ReportMetric(waits[len(waits)-1].Seconds()*1000, "max-wait-ms")
			}
			b.ReportMetric(float64(size), "bytes")
		})
	}
}
