package admin

import (
	"bufio"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

func TestAResumedTailNoticesARemadeStream(t *testing.T) {
	c := start(t, plain)
	lines := bufio.NewScanner(c.open("GET " + jobs + "/tail?number=0").Body)
	c.add("5-0")
	for _, want := range []string{`{"after":"0-0"}`, `{"after":"0-0","number":1}`, `{"id":"5-0","fields":{"n":"5-0"}}`} {
		lines.Scan()
		equal(t, lines.Text(), want)
	}

	c.add("6-0")
	_, body := c.call("GET " + jobs + "/tail?after=5-0&number=1&for=100ms")
	equal(t, strings.Fields(body), []string{`{"after":"5-0","number":1}`, `{"id":"6-0","fields":{"n":"6-0"}}`})

	c.expect("DELETE "+jobs, `{}`)
	c.refused("GET "+jobs+"/tail?after=6-0&number=1", http.StatusNotFound, codeNoStream)
	c.add("1-0", "7-0")
	c.refused("GET "+jobs+"/tail?after=6-0&number=1", http.StatusNotFound, codeNoStream)
	for _, query := range []string{"number=-1", "number=x", "for=soon"} {
		c.refused("GET "+jobs+"/tail?"+query, http.StatusBadRequest, codeBadRequest)
	}
}

func TestARangeIsCountedAndDescribesItsStream(t *testing.T) {
	c := start(t, plain)
	c.add("1-0", "2-0", "2-1", "3-0")
	c.expect("GET "+jobs+"/entries?count=1", `{"total":4,"stream":{"number":1,"length":4,"entries_added":4,"last_id":"3-0"}}`)
	for query, total := range map[string]string{"start=2&end=2": "2", "start=2-1": "2", "end=1-0": "1", "start=3&end=1": "0", "start=end": "0"} {
		c.expect("GET "+jobs+"/entries?count=1&"+query, `{"total":`+total+`}`)
	}
}

func TestAFindGoesOnWhereItsTimeRanOut(t *testing.T) {
	c := start(t, plain)
	const entries = 40
	for range entries {
		c.expect("POST "+jobs+`/entries {"fields":{"n":"match","padding":"`+strings.Repeat("x", 200<<10)+`"}}`, `{}`)
	}
	matched, requests := 0, 0
	for since := "beginning"; since != ""; requests++ {
		_, body := c.call("GET " + jobs + "/find?text=match&for=1ms&since=" + since)
		var last struct {
			Done struct {
				Matched int
				Next    string
			}
		}
		must(t, json.Unmarshal([]byte(body[strings.LastIndex(body, `{"done"`):]), &last))
		matched, since = matched+last.Done.Matched, last.Done.Next
	}
	equal(t, matched, entries)
	equal(t, requests > 1, true)
}
