package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// found returns the IDs that a search of jobs finds, and its last line.
func (c client) found(query string) (ids, last string) {
	c.t.Helper()
	_, body := c.call("GET " + jobs + "/find?" + query)
	for last = range strings.Lines(body) {
		var line struct{ ID string }
		must(c.t, json.Unmarshal([]byte(last), &line))
		ids = strings.TrimSpace(ids + " " + line.ID)
	}
	return ids, strings.TrimSpace(last)
}

func TestFind(t *testing.T) {
	c := start(t, plain)
	for i, fields := range []string{`{"sku":"A-7"}`, `{"sku":"A-77","note":"ΟΔΟΣ"}`, `["sku","B","sku","A-7"]`, `{"empty":"","raw":{"b64":"/wA="}}`} {
		c.expect(fmt.Sprintf(`POST %s/entries {"id":"%d-0","fields":%s}`, jobs, i+1, fields), `{}`)
	}
	for query, want := range map[string]string{
		"field=sku&value=A-7": "1-0 3-0", "field=sku&value=a-7": "", "field=empty&value=": "4-0", "text=a-7": "1-0 2-0 3-0", "text=NOTE": "2-0",
		"text=%CE%BF%CE%B4%CE%BF%CF%82": "2-0", "text=%FF%00": "4-0", "text=%FE": "", "text=7&since=2&until=2": "2-0", "text=7&since=1h": "1-0 2-0 3-0",
		"text=7&until=1h": "",
	} {
		if ids, last := c.found(query); ids != want || !strings.HasPrefix(last, `{"done":`) {
			t.Errorf("%s: got %q and %s, want %q", query, ids, last, want)
		}
	}
	_, last := c.found("text=7&count=2")
	equal(t, last, `{"done":{"matched":2,"next":"2-1","scanned":4}}`)
	for _, query := range []string{"", "text=", "field=a", "value=a", "field=a&value=b&text=c", "text=a&since=yesterday"} {
		c.refused("GET "+jobs+"/find?"+query, http.StatusBadRequest, codeBadRequest)
	}
	c.refused("GET /api/v1/streams/missing/find?text=a", http.StatusNotFound, codeNoStream)
}

func TestFindGoesInPartsAndSeesOnlyWhatWasThereAtItsStart(t *testing.T) {
	c := start(t, plain)
	add := func(tx *broker.Tx) error {
		_, err := tx.Append("jobs", [][]byte{[]byte("n"), make([]byte, 600<<10)}, core.AppendOptions{})
		return err
	}
	for range 6 {
		c.b.Must(add)
	}
	find := func(between func(broker.Found) bool) (parts int, last broker.Found, _ error) {
		err := c.b.Find(t.Context(), broker.FindOptions{Stream: "jobs", End: core.MaxID(), Value: "n"}, func(found broker.Found) bool {
			parts, last = parts+1, found
			return between(found)
		})
		return parts, last, err
	}
	parts, last, err := find(func(found broker.Found) bool {
		equal(t, found.Total, int64(6))
		c.b.Must(add) // which shows that no lock is held
		return true
	})
	equal(t, []any{parts > 1, last.Scanned, err}, []any{true, int64(6), nil})
	parts, _, err = find(func(broker.Found) bool { return false })
	equal(t, []any{parts, err}, []any{1, nil})
	_, _, err = find(func(broker.Found) bool {
		c.expect("DELETE "+jobs, `{}`)
		c.b.Must(add)
		return true
	})
	equal(t, err, core.ErrNoStream)
}

func TestAPositionMayBeATime(t *testing.T) {
	c, now := start(t, plain), time.Now()
	old, recent := fmt.Sprint(now.Add(-time.Hour).UnixMilli(), "-0"), fmt.Sprint(now.Add(-time.Minute).UnixMilli(), "-0")
	c.add(old, recent)
	between := now.Add(-30 * time.Minute).In(time.FixedZone("", 2*3600)).Format(time.RFC3339)
	for query, want := range map[string]string{
		"start=30m": recent, "end=30m": old, "start=" + between: recent, "start=beginning&end=" + between: old, "start=2m&end=end": recent,
	} {
		c.expect("GET "+jobs+"/entries?"+query, `{"entries":[{"id":"`+want+`"}]}`)
	}
	c.expect("GET "+jobs+"/entries?start=end", `{"entries":[]}`)
	c.refused("GET "+jobs+"/entries?start=2026-01-31", http.StatusBadRequest, codeBadRequest)
}

func TestListsSortAndFilterIgnoringCase(t *testing.T) {
	c := start(t, plain+"streams: {jobs: {groups: {workers: {}, Audit: {}}}, Zoo: {groups: {g: {}}}, apple: {}}")
	c.add("1-0", "2-0")
	c.expect("POST "+workers+`/fetch {"count":1}`, `{}`)
	c.expect("POST "+workers+`/ack {"ids":["1-0"]}`, `{}`)
	for query, want := range map[string]string{
		"streams":                                 `{"streams":[{"name":"Zoo"},{"name":"apple"},{"name":"jobs"}],"total":null}`,
		"streams?sort=name&offset=1":              `{"streams":[{"name":"jobs"},{"name":"Zoo"}],"total":3}`,
		"streams?sort=lag&desc=true&limit=2":      `{"streams":[{"name":"jobs","lag":3},{"name":"apple"}],"total":3,"next":null}`,
		"streams?sort=name&offset=9":              `{"streams":[],"total":3}`,
		"streams?contains=zO":                     `{"streams":[{"name":"Zoo"}]}`,
		"streams?match=J*&ignore_case=true":       `{"streams":[{"name":"jobs"}]}`,
		"groups":                                  `{"groups":[{"name":"Audit","lag":2},{"name":"workers"},{"stream":"Zoo","backlog_age_ms":null}],"total":3}`,
		"groups?contains=AUD":                     `{"groups":[{"stream":"jobs"}],"total":1}`,
		"groups?sort=consumers&desc=true&limit=1": `{"groups":[{"name":"workers","totals":{"acked":1}}],"total":3}`,
	} {
		c.expect("GET /api/v1/"+query, want)
	}
	for _, query := range []string{"streams?offset=1", "streams?sort=name&after=a", "streams?sort=size", "groups?offset=-1"} {
		c.refused("GET /api/v1/"+query, http.StatusBadRequest, codeBadRequest)
	}
}
