package audit

import (
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// output keeps the lines of a log, without the part that all have in common. A write waits while blocked is open.
type output struct {
	lines   []string
	blocked chan struct{}
}

func (o *output) Write(p []byte) (int, error) {
	if o.blocked != nil {
		<-o.blocked
	}
	_, line, _ := strings.Cut(strings.TrimSpace(string(p)), "msg=")
	o.lines = append(o.lines, strings.TrimPrefix(line, `"administrative change" user=ann address=127.0.0.1:7 `))
	return len(p), nil
}

func start() (*Log, *output) {
	out := new(output)
	return New(slog.New(slog.NewTextHandler(out, nil))), out
}

func change(stream, action string, details ...any) Change {
	return Change{Kind{"ann", stream, "", action}, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 7}, details}
}

func (o *output) expect(t *testing.T, want ...string) {
	t.Helper()
	if got := strings.Join(o.lines, "\n"); got != strings.Join(want, "\n") {
		t.Errorf("got %.2000s, want %q", got, want)
	}
}

func TestARequestHasOneLineForEachStream(t *testing.T) {
	l, out := start()
	l.Add(change("a", "made"), change("a", "set", "to", []string{"x"}), change("b\nc", "cut", "n", 1), change("b\nc", "cut", "n", 2))
	l.Flush()
	out.expect(t, `action="made, set" stream=a to=[x]`, `action=cut stream="b\nc" n=1`, `action=cut stream="b\nc" n=2`)
}

func TestRepeatsShareALineWhileTheyGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, out := start()
		repeat := func(n int) {
			out.lines = nil
			for i := range n {
				l.Add(change("a", "cut", "n", i))
			}
			time.Sleep(period) // on the fake clock
			synctest.Wait()
		}
		repeat(mostRepeats + 5)
		out.lines = out.lines[mostRepeats-1:]
		out.expect(t, "action=cut stream=a n=19", "action=cut stream=a n=24 times=5")
		repeat(3)
		out.expect(t, "action=cut stream=a n=2 times=3")
		repeat(0)
		repeat(1)
		out.expect(t, "action=cut stream=a n=0")
	})
}

func TestABlockedLogDelaysNoClient(t *testing.T) {
	l, out := start()
	out.blocked = make(chan struct{})
	l.Add(change("a", "made"))
	l.Add(change("b", "made"))
	close(out.blocked)
	l.Flush()
	out.expect(t, "action=made stream=a", "action=made stream=b")
}
