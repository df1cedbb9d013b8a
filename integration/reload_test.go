package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const notReloaded = "the configuration was not reloaded"

// hangUp sends SIGHUP, and waits for one more line of the log with that text.
func (w *weir) hangUp(text string) {
	w.t.Helper()
	before := strings.Count(w.Output(), text)
	w.Signal(syscall.SIGHUP)
	testserver.Eventually(w.t, "the log to say "+text, func() bool { return strings.Count(w.Output(), text) > before })
}

func (w *weir) reload(yaml, text string) {
	w.t.Helper()
	must(w.t, os.WriteFile(filepath.Join(w.dir, "broker.yaml"), []byte(yaml), 0o600))
	w.hangUp(text)
}

func TestReload(t *testing.T) {
	w := startWeir(t, respOnly+"streams: {s: {groups: {g: {ack_wait: 1h}}}}")
	c := w.dial()
	ackWait := func() string { return c.Do("WEIR.POLICY", "GET", "s", "g").Get("ack_wait").Text }
	c.Expect("XADD s 1 n 1", `"1-0"`)
	c.Expect("XADD s 2 n 2", `"2-0"`)
	c.Expect("XREADGROUP GROUP g a STREAMS s >", `[["s" [["1-0" ["n" "1"]] ["2-0" ["n" "2"]]]]]`)
	c.Expect("XGROUP CREATE dead g 0 MKSTREAM", "+OK")
	c.Expect("WEIR.POLICY SET dead g dead_letter s", "+OK")

	for yaml, cause := range map[string]string{
		respOnly + "streams: {new: {}, s: {groups: {g: {ack_wait: -1s}}}}":                   "broker.yaml:2: streams.s.groups.g.ack_wait",
		respOnly + "streams: {new: {}, s: {groups: {g: {ack_wait: 1s, dead_letter: dead}}}}": "go round in a loop",
		"adapters: [{type: kafka}]\nstreams: {new: {}}":                                      "kafka",
		"":                  "is empty",
		"streams: {new: {}": "broker.yaml:1",
	} {
		w.reload(yaml, notReloaded)
		expectContains(t, w.Output(), cause)
	}
	must(t, os.Remove(filepath.Join(w.dir, "broker.yaml")))
	w.hangUp(notReloaded)
	expectEqual(t, "ack_wait after bad files", ackWait(), "3600000")
	c.Expect("EXISTS new", ":0")

	blocked := w.dial()
	blocked.Send("XREADGROUP", "GROUP", "g", "b", "COUNT", "1", "BLOCK", "0", "STREAMS", "s", ">")
	w.reload("# moved down\n"+respOnly+"streams: {new: {subjects: [new.>], retention: {max_entries: 1}}, s: {groups: {g: {ack_wait: 1ms}}}}", "reloaded the configuration")
	blocked.ExpectNext(`[["s" [["1-0" ["n" "1"]]]]]`)
	c.Expect("PUBLISH new.a 1", ":0")
	c.Expect("PUBLISH new.a 2", ":0")
	c.Expect("XLEN new", ":1")
	expectEqual(t, "mentions of a restart", strings.Count(w.Output(), "restart"), 0)

	w.reload(respOnly+"sync: 1s", `take a restart" keys=sync`)
	expectEqual(t, "ack_wait once the file has none", ackWait(), "0")
	c.Expect("PUBLISH new.a 3", ":0")
	c.Expect("XLEN new", ":1")
}

func TestReloadKeepsWhatClientsSetAndLogsEachChange(t *testing.T) {
	const users = "users: [{name: default, password: p, admin: true}%s]\n"
	file := func(user, maxDeliveries string) string {
		return respOnly + fmt.Sprintf(users, user) + "streams: {s: {retention: {max_entries: 1}, groups: {g: {ack_wait: 1s, max_deliveries: " + maxDeliveries + "}}}}"
	}
	w := startWeir(t, file("", "3"))
	c := w.dial()
	c.Expect("AUTH p", "+OK")
	c.Expect("WEIR.POLICY SET s g ack_wait 1h", "+OK")
	c.Expect("WEIR.RETENTION SET s max_entries 9", "+OK")
	settings := func() string {
		policy := c.Do("WEIR.POLICY", "GET", "s", "g")
		return policy.Get("ack_wait").Text + " " + policy.Get("max_deliveries").Text + " " + c.Do("WEIR.RETENTION", "GET", "s").Get("max_entries").Text
	}

	w.reload(file(", {name: ann, password: q}", "3"), "reloaded the configuration")
	expectEqual(t, "the settings after adding a user", settings(), "3600000 3 9")
	expectContains(t, w.Output(), `added a user" user=ann`)
	w.reload(file("", "5"), "reloaded the configuration")
	expectEqual(t, "the settings after changing another key", settings(), "3600000 5 9")
	expectContains(t, w.Output(), `changed a policy" stream=s group=g key=max_deliveries from=3 to=5`)
	expectContains(t, w.Output(), `removed a user" user=ann`)
	expectEqual(t, "changes of settings", strings.Count(w.Output(), "changed a "), 1)
}

func TestRetentionFromTheFileAndFromClients(t *testing.T) {
	w := startWeir(t, respOnly+`streams:
  aged: {retention: {max_age: 1h}}
  brief: {retention: {max_age: 10ms}}
  small: {retention: {max_bytes: 1KiB, when_full: refuse}}
  queue: {retention: {drop_acked: true}, groups: {g: }}
`)
	c := w.dial()
	c.Expect("XADD aged 1 n from-1970", `"1-0"`)
	c.Expect("XADD brief 1800000000000000 n in-microseconds", `"1800000000000000-0"`)
	testserver.Eventually(t, "the brief entry to go", func() bool { return c.Do("XLEN", "brief").Text == "0" })
	c.Expect("XLEN aged", ":1")
	c.Expect("XADD small 1 n "+strings.Repeat("x", 1000), `"1-0"`)
	c.Expect("XADD small 2 n "+strings.Repeat("x", 100), `-ERR stream "small" is at its max_bytes of 1024`)
	c.Expect("XADD queue 1 n 1", `"1-0"`)
	c.Do("XREADGROUP", "GROUP", "g", "a", "STREAMS", "queue", ">")
	c.Expect("XACK queue g 1", ":1")
	c.Expect("XLEN queue", ":0")

	c.Expect("XADD own 1 n 1", `"1-0"`)
	c.Expect("WEIR.RETENTION SET own max_entries 1 when_full refuse", "+OK")
	c.Expect("WEIR.RETENTION CLEAR small", "+OK")
	c.Expect("XADD small 2 n "+strings.Repeat("x", 100), `"2-0"`)
	w.Kill()
	w.start()
	c = w.dial()
	c.Expect("XADD own 2 n 2", `-ERR stream "own" is at its max_entries of 1`)
	c.Expect("XADD small 3 n 3", `-ERR stream "small" is at its max_bytes of 1024`)
	expectContains(t, w.Output(), `changed a retention" stream=small key=max_bytes from=0 to=1024`)
}

func TestAppendsAreRefusedBelowMinFreeDisk(t *testing.T) {
	w := startWeir(t, respOnly)
	w.dial().Expect("XADD s 1 n 1", `"1-0"`)
	w.Kill()
	must(t, os.WriteFile(filepath.Join(w.dir, "broker.yaml"), []byte(respOnly+"limits: {min_free_disk: 1EiB}"), 0o600))
	w.start()
	c := w.dial()
	expectContains(t, c.Do("XADD", "s", "2", "n", "2").Text, "min_free_disk")
	expectContains(t, c.Do("WEIR.DELAY", "s", "1s", "n", "2").Text, "min_free_disk")
	c.Expect("XRANGE s - +", `[["1-0" ["n" "1"]]]`)
	c.Expect("XTRIM s MAXLEN 0", ":1")
}
