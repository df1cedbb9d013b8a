package cli

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestListsShowWhyAQueueBacksUp(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	w.run("streams").prints("")
	c := w.dial()
	for _, id := range []string{"1-1", "2-1", "3-1"} {
		c.Do("XADD", "orders", id, "sku", "A")
	}
	c.Do("XADD", "other", "1-1", "a", "b")
	c.Do("XGROUP", "CREATE", "orders", "billing", "0")
	c.Do("XREADGROUP", "GROUP", "billing", "ann", "COUNT", "1", "STREAMS", "orders", ">")
	c.Do("XREADGROUP", "GROUP", "billing", "bob", "COUNT", "1", "STREAMS", "orders", ">")

	w.run("streams", "ord*").prints(`STREAM ENTRIES SIZE LAST ID GROUPS LAG PENDING DELAYED\norders 3 \d+ B 3-1 1 1 2 0`)
	w.run("streams", "--json").prints(`{"name":"orders","length":3,[^\n]*}\n{"name":"other",[^\n]*}`)
	w.run("groups", "orders").prints(`GROUP CURSOR LAG PENDING OLDEST PENDING GIVEN UP CONSUMERS BACKLOG AGE PAUSED\nbilling 2-1 1 2 \S+ 0 2 \S+ no`)
	w.run("groups", "orders", "billing").prints(`GROUP.*\n\nMEMBER PROTOCOL CONNECTED PENDING IDLE\nann resp \w+ 1 \S+\nbob resp \w+ 1 \S+`)
	w.run("groups", "orders", "billing", "--json").prints(`{"stream":"orders","name":"billing",[^\n]*"members":\[{"name":"ann"[^\n]*}`)
	w.run("pending", "orders", "billing").prints(`ID CONSUMER IDLE DELIVERIES ADDED\n1-1 ann \S+ 1 -\n2-1 bob \S+ 1 -`)
	w.run("pending", "orders", "billing", "--consumer", "bob", "--json").prints(`{"id":"2-1"[^\n]*}`)
	w.run("pending", "orders", "billing", "-n", "1", "--json").prints(`{"id":"1-1"[^\n]*}`)
	w.run("groups", "missing").fails(`there is no stream "missing"`)
	w.run("pending", "orders", "missing").fails(`has no group "missing"`)

	w.run("__complete", "tail", "or").prints(`orders\n:4`)
	w.run("__complete", "pending", "orders", "").prints(`billing\n:4`)
	w.run("completion", "bash").prints(`# bash completion.*`)
	w.run("version").prints(`weir \S+ \(go.*\)`)
}

func TestListsGoBeyondOnePage(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners+"sync: 1s")
	c := w.dial()
	const n = 1100
	w.pipe(numbered(n), "publish", "s").prints(`Entries stored: 1100\.`)
	for i := range n {
		c.Do("XGROUP", "CREATE", fmt.Sprint("\xff", i), "g", "0", "MKSTREAM")
		c.Do("XGROUP", "CREATE", "s", fmt.Sprint("g", i), "0")
	}
	c.Do("XREADGROUP", "GROUP", "g0", "c", "STREAMS", "s", ">")
	for _, args := range [][]string{{"streams", "[^s]*"}, {"groups", "s"}, {"pending", "s", "g0"}, {"tail", "s", "--until", "end"}} {
		if got := strings.Count(w.run(append(args, "--json")...).prints(".*"), "\n"); got != n {
			t.Errorf("%q printed %d lines", args, got)
		}
	}
}

func TestNamesAndValuesAreOnlyEverText(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners)
	const nasty = "\x1b[2J\t\n\x7f\u009b\u202e\u2066é"
	const shown = `"\x1b[2J\t\n\x7f\u009b\u202e\u2066é"`
	for _, name := range []string{nasty, "..", "a/b?c#d %41", "\xff", "$(id)"} {
		w.run("publish", name, "data="+nasty).prints(`\d+-0`)
		w.run("tail", name, "--after", "0", "-n", "1").prints(`\S+ data=` + regexp.QuoteMeta(shown))
	}
	w.run("streams").prints(`.*\n` + regexp.QuoteMeta(shown) + ` 1 .*\n"\\xff" 1 .*`)
	line := w.run("tail", "..", "--after", "0", "-n", "1", "--json").prints(`[!-~é]+`)
	var entry struct{ Fields struct{ Data string } }
	if w.ok(json.Unmarshal([]byte(line), &entry)); entry.Fields.Data != nasty {
		t.Errorf("the JSON holds %q", entry.Fields.Data)
	}
	w.run("__complete", "tail", "").prints(`\.\.\n:4`)
}

func TestRedriveReturnsDeadLetters(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners+"streams: {jobs: {groups: {g: {ack_wait: 1ms, max_deliveries: 1, dead_letter: dead}}}}")
	c := w.dial()
	w.pipe(numbered(1200), "publish", "jobs").prints(".*")
	c.Do("XREADGROUP", "GROUP", "g", "c", "STREAMS", "jobs", ">")
	testserver.Eventually(t, "the letters to die", func() bool { return c.Do("XLEN", "dead").Text == "1200" })
	w.run("publish", "dead", "no letter").prints(".*")
	w.run("redrive", "dead", "--count", "2", "--json").prints(`{"count":2,"skipped":0}`)
	w.run("redrive", "dead").prints(`Dead letters redriven: 1198\. Skipped: 1,.*`)
	w.run("groups", "jobs", "--json").prints(`.*"pending":1200,.*`)
	w.run("redrive", "missing").fails("there is no stream")
}
