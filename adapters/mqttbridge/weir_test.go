package mqttbridge

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const connected = `msg="bridge connected"`

// weir is a broker with one bridge, and what it has logged.
type weir struct {
	*adaptertest.Broker
	t   *testing.T
	dir string
	log *transcript
	// limits is the value of that key, if not empty.
	limits string
}

// transcript is a test whose output is also kept.
type transcript struct {
	testing.TB
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Output() io.Writer { return io.MultiWriter(l, l.TB.Output()) }

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// launch starts a bridge called "plant" with further keys, and does not wait for it.
func launch(t *testing.T, url, keys string) *weir {
	t.Helper()
	w := &weir{t: t, dir: t.TempDir()}
	w.open(url, keys)
	return w
}

// connect starts a bridge and waits until it is connected.
func connect(t *testing.T, addr, keys string) *weir {
	t.Helper()
	w := launch(t, "tcp://"+addr, keys)
	w.awaitLog(connected)
	return w
}

func (w *weir) open(url, keys string) {
	w.t.Helper()
	w.log = &transcript{TB: w.t}
	w.Broker = adaptertest.Start(w.log, fmt.Sprintf("data_dir: %q\nlimits: {%s}\n"+
		"adapters: [{type: mqtt-bridge, name: plant, url: %q, %s}]", w.dir, w.limits, url, keys), Type)
}

func (w *weir) stop() {
	w.t.Helper()
	if err := w.Close(); err != nil {
		w.t.Fatal(err)
	}
}

// reopen runs a stopped broker's data again, with an empty log.
func (w *weir) reopen(addr, keys string) {
	w.t.Helper()
	w.open("tcp://"+addr, keys)
	w.awaitLog(connected)
}

// awaitLog waits for a line that has all the parts.
func (w *weir) awaitLog(parts ...string) {
	w.t.Helper()
	w.awaitLines(1, parts...)
}

func (w *weir) awaitLines(n int, parts ...string) {
	w.t.Helper()
	testserver.Eventually(w.t, fmt.Sprintf("%d log lines with %q", n, parts), func() bool { return w.lines(parts...) >= n })
}

func (w *weir) lines(parts ...string) (n int) {
	for line := range strings.Lines(w.log.String()) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			n++
		}
	}
	return n
}

func (w *weir) expectNoLog(text string) {
	w.t.Helper()
	if w.lines(text) > 0 {
		w.t.Errorf("the log has %q", text)
	}
}

func (w *weir) add(stream string, fields ...string) core.ID {
	w.t.Helper()
	return w.addAs(core.AppendOptions{}, stream, fields...)
}

func (w *weir) addAs(opts core.AppendOptions, stream string, fields ...string) (id core.ID) {
	w.t.Helper()
	var raw [][]byte
	for _, field := range fields {
		raw = append(raw, []byte(field))
	}
	w.Must(func(tx *broker.Tx) (err error) {
		id, err = tx.Append(stream, raw, opts)
		return err
	})
	return id
}

// stored returns a stream's entries as "subject=payload".
func (w *weir) stored(stream string) (all []string) {
	w.t.Helper()
	var entries core.Entries
	w.Must(func(tx *broker.Tx) (err error) {
		entries, err = tx.Range(stream, core.RangeOptions{End: core.MaxID()})
		return err
	})
	for entry, err := range entries.All() {
		if err != nil {
			w.t.Fatal(err)
		}
		m := broker.MessageOf(stream, entry)
		all = append(all, m.Subject+"="+string(m.Payload))
	}
	return all
}

// expectStored waits for the last of want, and then expects exactly those.
func (w *weir) expectStored(stream string, want ...string) {
	w.t.Helper()
	w.awaitLen(stream, len(want))
	if got := w.stored(stream); !slices.Equal(got, want) {
		w.t.Fatalf("stream %q has %d entries, %.40q, want %.40q", stream, len(got), got[:min(len(got), 30)], want[:min(len(want), 30)])
	}
}

func (w *weir) expectCounter(name string, want int64) {
	w.t.Helper()
	w.Must(func(tx *broker.Tx) error {
		if got, ok := tx.Counters()["mqtt_bridge_"+name]; !ok || got != want {
			return fmt.Errorf("the counter %s is %d, want %d", name, got, want)
		}
		return nil
	})
}

func (w *weir) awaitLen(stream string, n int) {
	w.t.Helper()
	w.Until(stream, func(tx *broker.Tx) bool {
		info, _ := tx.Stream(stream)
		return info.Len >= int64(n)
	})
}

func (w *weir) awaitPending(stream, group string, n int) {
	w.t.Helper()
	w.Until(stream, func(tx *broker.Tx) bool {
		info, err := tx.Group(stream, group)
		return err == nil && info.Pending == n && info.Lag == 0
	})
}
