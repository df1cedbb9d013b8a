package integration

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// bothListeners is a broker.yaml with a RESP port and a WebSocket port.
const bothListeners = "adapters:\n  - {type: resp, listen: \"127.0.0.1:0\"}\n  - {type: websocket, listen: \"127.0.0.1:0\"}\n"

func webSocketURL(w *weir) string { return "ws://" + w.addr("websocket") + "/ws" }

func TestServeUsesDefaultsWithoutAFile(t *testing.T) {
	w := &weir{t: t, dir: t.TempDir()}
	w.Process = testserver.Start(t, w.dir, testserver.Weir(t), "serve")
	testserver.Eventually(t, "weir to start or give up", func() bool { return w.Exited() || strings.Contains(w.Output(), "weir is ready") })
	if strings.Contains(w.Output(), " in use") {
		t.Skip("a default port is taken:", w.Output())
	}
	expectEqual(t, "the addresses", []string{w.addr("resp"), w.addr("websocket"), w.addr("mqtt"), w.addr("nats"), w.addr("admin")},
		[]string{"127.0.0.1:6379", "127.0.0.1:8080", "127.0.0.1:1883", "127.0.0.1:4222", "127.0.0.1:8222"})
	expectContains(t, w.Output(), "synced before every reply")
	w.dial().Expect("XADD s 1-0 n 1", `"1-0"`)
	stopCleanly(t, w)
	_, err := os.Stat(filepath.Join(w.dir, "data", "log"))
	must(t, err)
}

func TestServePrintsWhereItListens(t *testing.T) {
	w := startWeir(t, bothListeners)
	w.dial().Expect("XADD s 1-0 n 1", `"1-0"`)
	socket, _, err := websocket.DefaultDialer.DialContext(t.Context(), webSocketURL(w), nil)
	must(t, err)
	defer socket.Close()
	must(t, socket.WriteJSON(map[string]any{"op": "range", "ref": 1, "stream": "s"}))
	_, reply, err := socket.ReadMessage()
	must(t, err)
	expectContains(t, string(reply), `{"id":"1-0","fields":{"n":"1"}}`)
}

func TestServeKeepsDataBesideTheNamedFile(t *testing.T) {
	dir := folderWith(t, respOnly+"data_dir: store\n")
	p := testserver.Start(t, t.TempDir(), testserver.Weir(t), "serve", "--config", filepath.Join(dir, "broker.yaml"))
	p.AwaitOutput("weir is ready")
	p.Signal(os.Interrupt)
	expectEqual(t, "the exit code after SIGINT", p.Wait(), 0)
	_, err := os.Stat(filepath.Join(dir, "store", "log"))
	must(t, err)
}

func TestServeRefusesABadFile(t *testing.T) {
	expectRefusal(t, folderWith(t, respOnly+"snyc: 1s\n"), []string{"serve"}, "broker.yaml:2: snyc")
}

func TestServeNamesATakenPort(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	addr := taken.Addr().String()
	for _, adapter := range everyListener {
		dir := folderWith(t, bothListeners+"  - {type: "+adapter+", listen: "+strconv.Quote(addr)+"}\n")
		expectRefusal(t, dir, []string{"serve"}, "broker.yaml:4", addr+" is already in use", adapter+" adapter another `listen`")
	}
}

func TestTakenDefaultPortStopsTheStart(t *testing.T) {
	for adapter, addr := range map[string]string{"mqtt": "127.0.0.1:1883", "nats": "127.0.0.1:4222", "admin": "127.0.0.1:8222"} {
		t.Run(adapter, func(t *testing.T) {
			taken, err := net.Listen("tcp", addr)
			if err != nil {
				t.Skip("a default port is taken:", err)
			}
			defer taken.Close()
			dir := t.TempDir()
			if adapter != "admin" { // which give way where there are no passwords
				p := testserver.Start(t, dir, testserver.Weir(t), "serve")
				testserver.Eventually(t, "the start", func() bool { return p.Exited() || strings.Contains(p.Output(), "weir is ready") })
				if p.Exited() && !strings.Contains(p.Output(), addr+" is already in use") {
					t.Skip("another default port is taken:", p.Output())
				}
				expectContains(t, p.Output(), "a default listener is left out: "+addr)
				expectEqual(t, "the exit code", p.Stop(), 0)
				dir = folderWith(t, "users: [{name: ann, password: p}]")
			}
			p := testserver.Start(t, dir, testserver.Weir(t), "serve")
			if expectEqual(t, "the exit code", p.Wait(), 1); !strings.Contains(p.Output(), addr) && strings.Contains(p.Output(), " in use") {
				t.Skip("another default port is taken:", p.Output())
			}
			expectContains(t, p.Output(), addr+" is already in use")
			expectContains(t, p.Output(), adapter+" adapter another `listen` under `adapters`")
		})
	}
}

func TestServeNamesALockedDataDirectory(t *testing.T) {
	w := startWeir(t, respOnly)
	expectRefusal(t, w.dir, []string{"serve"}, "locked", filepath.Join(w.dir, "data"), "change data_dir")
	w.dial().Expect("XADD s 1-0 n 1", `"1-0"`)
}

func TestMaxConnectionsCountsEveryAdapter(t *testing.T) {
	w := startWeir(t, bothListeners+"limits: {max_connections: 2}\n")
	first := w.dial()
	first.Expect("PING", "+PONG")
	second, _, err := websocket.DefaultDialer.DialContext(t.Context(), webSocketURL(w), nil)
	must(t, err)
	defer second.Close()

	w.dial().ExpectNext("-ERR max number of clients reached")
	_, response, err := websocket.DefaultDialer.DialContext(t.Context(), webSocketURL(w), nil)
	if response == nil || response.StatusCode != http.StatusServiceUnavailable {
		t.Fatalf("a third client got %v, %v; want status 503", response, err)
	}
	w.AwaitOutput("max_connections")
	first.Expect("PING", "+PONG")

	must(t, second.Close())
	testserver.Eventually(t, "RESP to get the place that WebSocket left", func() bool {
		conn := w.dial()
		defer conn.Close()
		_, _ = conn.Write([]byte("PING\r\n")) // a refusal may come first
		reply, _ := conn.Next()
		return reply.Text == "PONG"
	})
}
