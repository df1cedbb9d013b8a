package integration

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weirmq/weir/internal/testkit/rawclient"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// onEachProtocol gives each protocol a broker of its own, with mib of max_client_memory.
func onEachProtocol(t *testing.T, mib int, run func(t *testing.T, p rawclient.Protocol, w *weir, c *resptest.Conn)) {
	t.Parallel()
	for _, p := range rawclient.Protocols {
		t.Run(p.Adapter, func(t *testing.T) {
			t.Parallel()
			yaml := fmt.Sprintf("limits: {max_client_memory: %dMiB}\nadapters:\n  - {type: resp, listen: \"127.0.0.1:0\"}\n", mib)
			if p.Adapter != "resp" {
				yaml += "  - {type: " + p.Adapter + ", listen: \"127.0.0.1:0\"}\n"
			}
			w := startWeir(t, yaml)
			run(t, p, w, w.dial())
		})
	}
}

// readTildes reads until n of them have come. It is for payloads that have nothing else.
func readTildes(t *testing.T, conn net.Conn, n int) {
	for buffer := make([]byte, 256<<10); n > 0; {
		got, err := conn.Read(buffer)
		if n -= bytes.Count(buffer[:got], []byte("~")); err != nil {
			t.Errorf("%d bytes are missing: %v", n, err)
			return
		}
	}
}

func awaitNoClientMemory(t *testing.T, c *resptest.Conn) {
	testserver.Eventually(t, "the memory to be freed", func() bool { return infoNumber(t, c, "client_memory_bytes") == 0 })
}

func TestSubscribersShareWhatTheyHaveNotRead(t *testing.T) {
	const size = 7 << 20
	onEachProtocol(t, 16, func(t *testing.T, p rawclient.Protocol, w *weir, c *resptest.Conn) {
		var subscribers []net.Conn
		for range 3 {
			subscribers = append(subscribers, p.Subscribe(t, w.addr(p.Adapter)))
		}
		for _, each := range []int{size, 1 << 10} {
			for range size / each {
				c.Send(append(slices.Clone(p.Command), strings.Repeat("~", each))...)
			}
			for range size / each {
				c.Receive()
			}
			if used := infoNumber(t, c, "client_memory_bytes"); used > 2*size {
				t.Fatalf("messages of %d bytes take %d", each, used)
			}
			for _, conn := range subscribers {
				readTildes(t, conn, size)
			}
			awaitNoClientMemory(t, c)
		}
		if n := infoNumber(t, c, "client_memory_drops"); n != 0 {
			t.Fatalf("%d clients were dropped", n)
		}
	})
}

func TestSubscribersThatStallAreDroppedAtMaxClientMemory(t *testing.T) {
	const size, messages = 2 << 20, 6
	onEachProtocol(t, 1, func(t *testing.T, p rawclient.Protocol, w *weir, c *resptest.Conn) {
		stalled := []net.Conn{p.Subscribe(t, w.addr(p.Adapter)), p.Subscribe(t, w.addr(p.Adapter))}
		reader := p.Subscribe(t, w.addr(p.Adapter))
		var reading sync.WaitGroup
		reading.Go(func() { readTildes(t, reader, messages*size) })
		for range messages {
			c.Do(append(slices.Clone(p.Command), strings.Repeat("~", size))...)
		}
		reading.Wait()
		w.AwaitOutput("it is the furthest behind: it has stopped reading")
		for _, conn := range stalled {
			conn.Close()
		}
		awaitNoClientMemory(t, c)
	})
}

func TestHalfSentRequestsAreDroppedAtMaxClientMemory(t *testing.T) {
	onEachProtocol(t, 1, func(t *testing.T, p rawclient.Protocol, w *weir, c *resptest.Conn) {
		request, answers := p.Publish(bytes.Repeat([]byte("~"), 600<<10)), make(chan []byte, 2)
		for range cap(answers) {
			conn := p.Connect(t, w.addr(p.Adapter))
			go func() {
				_, _ = conn.Write(request[:len(request)-10]) // the answer shows any failure
				answer, _ := io.ReadAll(conn)
				answers <- answer
			}()
		}
		if answer := <-answers; !bytes.Contains(answer, []byte("max_client_memory")) {
			t.Fatalf("the client was told %q", answer)
		}
		w.AwaitOutput("it has stopped in the middle of a request")
		if reply := c.Do("XADD", "other", "1", "v", strings.Repeat("~", 2<<20)); reply.Text != "1-0" {
			t.Fatalf("a request above the limit got %v", reply)
		}
	})
}

func TestClientThatIsDroppedBehindABlockedReadFreesItsMemory(t *testing.T) {
	t.Parallel()
	w := startWeir(t, "limits: {max_client_memory: 1MiB}\nadapters: [{type: resp, listen: \"127.0.0.1:0\"}]\n")
	c, large := w.dial(), strings.Repeat("~", 1200<<10)
	blocked := w.dial()
	blocked.Send("XREAD", "BLOCK", "0", "STREAMS", "quiet", "$")
	blocked.Send("ECHO", large)
	testserver.Eventually(t, "the command to be read", func() bool { return infoNumber(t, c, "client_memory_bytes") >= 2<<20 })
	if reply := c.Do("XADD", "other", "1", "v", large); reply.Text != "1-0" {
		t.Fatalf("another client's request got %v", reply)
	}
	awaitNoClientMemory(t, c)
}

func TestTailKeepsNoMemoryForItsBody(t *testing.T) {
	t.Parallel()
	w := startWeir(t, "adapters: [{type: resp, listen: \"127.0.0.1:0\"}, {type: admin, listen: \"127.0.0.1:0\"}]\n")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+w.addr("admin")+"/api/v1/streams/news/tail",
		strings.NewReader(strings.Repeat(" ", 64<<10)))
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if used := infoNumber(t, w.dial(), "client_memory_bytes"); response.StatusCode != http.StatusOK || used != 0 {
		t.Fatalf("a tail with status %d holds %d bytes", response.StatusCode, used)
	}
}
