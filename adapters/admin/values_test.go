package admin

import (
	"net/http"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

func (c client) setString(name string, size int) (err error) {
	return c.b.Do(c.t.Context(), func(tx *broker.Tx) error { return tx.SetString(name, make([]byte, size), core.StringOptions{}) })
}

func TestEveryRouteSaysThatANameIsAValue(t *testing.T) {
	c := start(t, plain)
	must(t, c.setString("lock", 1))
	lines := []string{"GET /api/v1/diagnosis?stream=lock", "GET /api/v1/history?stream=lock", `PUT ` + workers + ` {"dead_letter":"lock"}`}
	for _, route := range routes {
		if key := route.method + " " + route.path; strings.HasPrefix(route.path, streamPath) {
			lines = append(lines, strings.NewReplacer("{stream}", "lock", "{group}", "g", " ?", "?").Replace(key+" "+accessTable[key].body))
		}
	}
	for _, line := range lines {
		if status, body := c.call(line); status != http.StatusConflict || !strings.Contains(body, `"wrong_type"`) || !strings.Contains(body, `\"lock\" is a string, not a stream`) {
			t.Errorf("%s: got %d %s", line, status, body)
		}
	}
	c.b.Must(func(tx *broker.Tx) error {
		equal(t, tx.Key("lock").Type, core.StringKey)
		return nil
	})
}

func TestMetricsShowMemoryAgainstItsLimits(t *testing.T) {
	c := start(t, plain+"limits: {max_value_memory: 1MiB}")
	must(t, c.setString("a", 512<<10))
	if c.setString("b", 512<<10) == nil {
		t.Fatal("a value beyond the limit was stored")
	}
	_, body := c.call("GET /metrics")
	for _, want := range []string{
		`weir_memory_used_bytes{limit="max_value_memory"} 524`, `weir_memory_limit_bytes{limit="max_value_memory"} 1.048576e+06`,
		`weir_memory_refusals_total{limit="max_value_memory"} 1`, `weir_values{type="string"} 1`, `weir_values{type="zset"} 0`,
		`weir_memory_limit_bytes{limit="max_index_memory"} 1.073741824e+09`,
	} {
		if !strings.Contains(body, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	c.expect("GET /api/v1/status", `{"values":1,"memory":{"max_value_memory":{"limit":1048576,"refusals":1}}}`)
}
