package admin

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const jszQuery = "GET /jsz?consumers=true&config=true"

// jszStreams returns the names of the streams in a report.
func (c client) jszStreams(line string) (names []string) {
	c.t.Helper()
	var report struct {
		Streams  int
		Accounts []struct {
			Streams []struct{ Name string } `json:"stream_detail"`
		} `json:"account_details"`
	}
	must(c.t, json.NewDecoder(c.open(line).Body).Decode(&report))
	for _, stream := range report.Accounts[0].Streams {
		names = append(names, stream.Name)
	}
	equal(c.t, report.Streams, len(names))
	slices.Sort(names)
	return names
}

func TestJszCountsOnlyWorkThatAWorkerCanGet(t *testing.T) {
	c := start(t, plain+`streams:
  jobs: {groups: {workers: {ack_wait: 1h, dead_letter: dead}}}
  dead: {retention: {max_entries: 1, when_full: refuse}}`)
	expect := func(pending, ackPending int) {
		t.Helper()
		_, body := c.call(jszQuery)
		want := fmt.Sprintf(`"name":"workers","num_pending":%d,"num_ack_pending":%d,`, pending, ackPending)
		if !strings.Contains(body, want) {
			t.Fatalf("got %s, want %s", body, want)
		}
	}
	c.add("1-0", "2-0", "3-0", "4-0", "5-0", "6-0")
	c.expect("POST "+jobs+`/entries {"fields":{"n":1},"delay":"1h"}`, `{}`)
	expect(6, 0)
	c.expect("POST "+workers+`/fetch {"count":5}`, `{}`)
	expect(1, 5)
	c.expect("POST "+workers+`/nack {"ids":["5-0"],"delay":"1h"}`, `{}`)
	c.expect("POST "+workers+`/term {"ids":["3-0","4-0"]}`, `{}`) // the second finds the dead-letter stream full
	c.expect("GET "+workers, `{"given_up":1}`)
	expect(1, 3)
	c.expect("POST "+jobs+`/trim {"through":"1-0"}`, `{}`)
	expect(1, 2)
}

func TestJszShowsWhatItIsAskedFor(t *testing.T) {
	c := start(t, plain+"streams: {jobs: {subjects: [jobs.>], groups: {workers: {}}}}")
	c.add("1-0", "2-0")
	c.expect("GET /jsz", `{"streams":1,"consumers":1,"messages":2,"account_details":null,"meta_cluster":null}`)
	c.expect("GET /jsz?acc=a%22b", `{"account_details":[{"name":"a\"b","id":"a\"b","stream_detail":[]}]}`)
	c.expect("GET /jsz?streams=1", `{"account_details":[{"name":"$G","stream_detail":[{"name":"jobs","config":null,"consumer_detail":null}]}]}`)
	c.expect(jszQuery, `{"account_details":[{"stream_detail":[{"config":{"subjects":["jobs.>"]},"consumer_detail":[{"name":"workers"}]}]}]}`)
	equal(t, c.open("GET /jsz?streams=perhaps").StatusCode, http.StatusBadRequest)
}

func TestJszShowsOnlyWhatTheUserMayDescribe(t *testing.T) {
	c := start(t, withUsers)
	all := []string{"jobs", "other", "secret"}
	for user, want := range map[string][]string{"admin": all, "monitor": all, "consumer": {"jobs"}, "outsider": {"other"}, "writer": nil} {
		dead := func(name string) bool { return strings.HasSuffix(name, "-dead") }
		if got := slices.DeleteFunc(c.as(user).jszStreams(jszQuery), dead); !slices.Equal(got, want) {
			t.Errorf("%s sees %q, want %q", user, got, want)
		}
	}
}

func TestJszTakesOnlyAMonitorsPasswordInTheURL(t *testing.T) {
	c := start(t, withUsers+"  - {name: both, password: pw, monitor: true, streams: {read: [jobs]}}\n")
	equal(t, slices.Contains(c.jszStreams(jszQuery+"&acc=monitor:pw"), "secret"), true)
	for _, user := range []string{"admin", "consumer", "both"} {
		if status, body := c.call(jszQuery + "&acc=" + user + ":pw"); status != http.StatusForbidden || json.Valid([]byte(body)) {
			t.Errorf("%s: got %d %s, want 403 and plain text", user, status, body)
		}
	}
	for _, c := range []client{c, c.as("admin"), start(t, plain)} {
		c.expect(jszQuery+"&acc=monitor:pw", `{"account_details":[{"name":"$G","id":"$G"}]}`)
	}
	for _, acc := range []string{"$G", "monitor", "monitor:wrong"} {
		if status, body := c.call(jszQuery + "&acc=" + acc); status != http.StatusUnauthorized || json.Valid([]byte(body)) {
			t.Errorf("%s: got %d %s, want 401 and plain text", acc, status, body)
		}
	}
	c.refused("GET /metrics?acc=monitor:pw", http.StatusUnauthorized, codeNoAuth)
}

func withStreams(t testing.TB, n int) client {
	c := start(t, plain)
	c.b.Must(func(tx *broker.Tx) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = tx.CreateGroup(fmt.Sprint("stream-", i), "workers", core.GroupOptions{MakeStream: true})
		}
		return err
	})
	return c
}

func TestJszListsManyStreamsOnce(t *testing.T) {
	equal(t, len(slices.Compact(withStreams(t, 1000).jszStreams(jszQuery))), 1000)
}

func BenchmarkJsz(b *testing.B) {
	c := withStreams(b, 10_000)
	for b.Loop() {
		size, err := io.Copy(io.Discard, c.open(jszQuery).Body)
		must(b, err)
		b.ReportMetric(float64(size), "answer-bytes")
	}
}
