package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestSIGTERMDrains(t *testing.T) {
	w := startWeir(t, respOnly)
	l := startLoad(t, w)
	l.awaitTold(5000)
	stopCleanly(t, w)
	if stored := l.expectKept(w); stored != len(l.told) {
		t.Errorf("%d entries were stored and only %d answered", stored, len(l.told))
	}
}

func TestSIGKILLLosesNothingThatWasTold(t *testing.T) {
	for _, sync := range []string{"always", "1s"} {
		t.Run("sync "+sync, func(t *testing.T) {
			w := startWeir(t, respOnly+"sync: "+sync+"\n")
			l := startLoad(t, w)
			l.awaitTold(5000)
			w.Kill()
			l.expectKept(w)
		})
	}
}

func TestFailedWriteStopsTheBroker(t *testing.T) {
	sh := testserver.Program(t, "sh")
	for _, sync := range []string{"always", "1s"} {
		t.Run("sync "+sync, func(t *testing.T) {
			w := &weir{t: t, dir: folderWith(t, respOnly+"sync: "+sync+"\n")}
			// That is 1 MiB or 2, by the shell's size of a block: less than a segment of the log.
			w.Process = testserver.Start(t, w.dir, sh, "-c", `ulimit -f 2048 && exec "$0" serve`, testserver.Weir(t))
			w.AwaitOutput("weir is ready")
			l := startLoad(t, w)
			expectEqual(t, "the exit code", w.Wait(), 1)
			expectContains(t, w.Output(), "file too large")
			l.expectKept(w)
			w.dial().Expect("XADD another 1-0 n 1", `"1-0"`)
		})
	}
}

const (
	loadClients  = 4
	loadInFlight = 200     // commands that each client has sent ahead
	loadMost     = 250_000 // commands that each client sends
)

// load is clients that pipeline XADD until their connections end.
type load struct {
	t       *testing.T
	clients sync.WaitGroup

	mu   sync.Mutex        // guards told until the clients have ended
	told map[string]string // values by the ID that was given for them
}

func startLoad(t *testing.T, w *weir) *load {
	l := &load{t: t, told: map[string]string{}}
	t.Cleanup(l.clients.Wait) // after the connections are closed
	var conns []*resptest.Conn
	for range loadClients {
		conns = append(conns, w.dial())
	}
	for client, conn := range conns {
		l.clients.Go(func() { l.add(conn, client) })
	}
	return l
}

func (l *load) add(conn *resptest.Conn, client int) {
	defer conn.Close()
	value := func(i int) string { return fmt.Sprint(client, "/", i, strings.Repeat(".", 100)) }
	for sent, answered := 0, 0; answered < loadMost; answered++ {
		for ; sent < answered+loadInFlight; sent++ {
			_, _ = conn.Write(resptest.Encode(nil, "XADD", "s", "*", "n", value(sent))) // replies may still be on their way
		}
		reply, err := conn.Next()
		if err != nil {
			return
		}
		l.mu.Lock()
		if _, repeated := l.told[reply.Text]; repeated || reply.Kind != '$' {
			l.t.Errorf("XADD was answered with %s, not a new ID", reply)
		}
		l.told[reply.Text] = value(answered)
		l.mu.Unlock()
	}
}

func (l *load) awaitTold(count int) {
	testserver.Eventually(l.t, "the load to build up", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return len(l.told) >= count
	})
}

// expectKept starts a Weir that has ended, checks that it has every entry whose
// ID was told, and returns how many it has.
func (l *load) expectKept(w *weir) int {
	l.t.Helper()
	l.clients.Wait()
	if len(l.told) == 0 {
		l.t.Fatal("no XADD was answered")
	}
	w.start()
	stored := storedEntries(w.dial(), "s")
	for id, value := range l.told {
		expectEqual(l.t, "the entry "+id, stored[id]["n"], value)
	}
	return len(stored)
}

// storedEntries returns the fields of all of a stream's entries, by ID.
func storedEntries(conn *resptest.Conn, stream string) map[string]map[string]string {
	entries := map[string]map[string]string{}
	for _, entry := range conn.Do("XRANGE", stream, "-", "+").Items {
		fields, pairs := map[string]string{}, entry.Items[1].Items
		for i := 0; i < len(pairs); i += 2 {
			fields[pairs[i].Text] = pairs[i+1].Text
		}
		entries[entry.Items[0].Text] = fields
	}
	return entries
}
