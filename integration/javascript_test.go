package integration

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const (
	jsTests = "testdata/js"
	// withWebSocket gives Node 20 the global that later versions have.
	withWebSocket = "--experimental-websocket"
)

// startWeirForJS keeps its WebSocket port across restarts.
func startWeirForJS(t *testing.T, origins ...string) *weir {
	t.Helper()
	scripts, _ := filepath.Glob(jsTests + "/*") // the pattern is well formed
	for _, script := range append(scripts, "../adapters/websocket/js/weir.js") {
		_, err := os.Stat(script) // tells the test cache that the result depends on it
		must(t, err)
	}
	return startWeir(t, fmt.Sprintf(`
limits: {max_entry_size: 1MiB}
adapters:
  - {type: resp, listen: "127.0.0.1:0"}
  - {type: websocket, listen: %q, origins: %q}
`, lastingAddr(t), origins))
}

// lastingAddr returns a free loopback address below the ports that the system
// gives out. While the broker is down, any socket could take one of those, even
// that of a client that is reconnecting to it.
func lastingAddr(t *testing.T) (addr string) {
	t.Helper()
	testserver.Eventually(t, "a free port", func() bool {
		addr = "127.0.0.1:" + strconv.Itoa(20_000+rand.IntN(10_000))
		l, err := net.Listen("tcp", addr)
		return err == nil && l.Close() == nil
	})
	return addr
}

func TestJavaScriptInNode(t *testing.T) {
	node := testserver.Program(t, "node")
	for _, name := range []string{"requests", "connection", "tails", "members", "login"} {
		t.Run(name, func(t *testing.T) {
			w := startWeirForJS(t)
			if name == "login" {
				w.rewrite(guarded)
			}
			script := testserver.Start(t, jsTests, node, withWebSocket, "--test-reporter=spec", name+".js", w.addr("websocket"), w.addr("resp"))
			expectEqual(t, "the exit code", script.Wait(), 0)
			if !regexp.MustCompile(`(?m) pass [1-9]`).MatchString(script.Output()) {
				t.Fatal("no test has passed")
			}
		})
	}
}

func TestJavaScriptSurvivesKillsInNode(t *testing.T) {
	const kills = 3
	node, w := testserver.Program(t, "node"), startWeirForJS(t)
	script := testserver.Start(t, jsTests, node, withWebSocket, "kills-node.js", w.addr("websocket"), strconv.Itoa(kills))
	killWhenBusy(t, w, kills, func(word string) string {
		script.AwaitOutput(word)
		return script.Output()
	})
	expectEqual(t, "the exit code", script.Wait(), 0)
}

func TestJavaScriptSurvivesKillsInChromium(t *testing.T) {
	const kills = 2
	chromium := testserver.Program(t, "chromium")
	reports := make(chan string, kills+1)
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServer(http.Dir(jsTests)))
	mux.HandleFunc("/report", func(_ http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body) // a part of a report fails the test
		reports <- string(text)
	})
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	w := startWeirForJS(t, site.URL)

	openInChromium(t, chromium, fmt.Sprintf("%s/kills.html?addr=%s&kills=%d", site.URL, w.addr("websocket"), kills))
	killWhenBusy(t, w, kills, func(word string) (report string) {
		select {
		case report = <-reports:
		case <-time.After(time.Minute):
		}
		expectContains(t, report, word)
		return report
	})
}

// killWhenBusy plays the other side of kills.js. await returns the script's
// report once that has a word in it.
func killWhenBusy(t *testing.T, w *weir, kills int, await func(word string) string) {
	t.Helper()
	for n := 1; n <= kills; n++ {
		await(fmt.Sprintf("busy %d;", n))
		w.Kill()
		w.start()
	}
	report, conn := await("done "), w.dial()
	expectContains(t, report, "done "+conn.Do("XLEN", "orders").Text+";")
	expectEqual(t, "pending entries", conn.Do("XPENDING", "orders", "billing").Items[0].Text, "0")
}

// openInChromium keeps a page open until the test ends.
func openInChromium(t *testing.T, chromium, url string) {
	t.Helper()
	profile, err := os.MkdirTemp("", "weir-chromium") //nolint:usetesting // TempDir fails the test if a child of Chromium's is still writing
	must(t, err)
	t.Cleanup(func() {
		testserver.Eventually(t, "Chromium to leave its profile", func() bool { return os.RemoveAll(profile) == nil })
	})
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 { // as root, it does not start with its sandbox
		args = append(args, "--no-sandbox")
	}
	t.Setenv("TMPDIR", profile) // it leaves a folder there
	browser := testserver.Start(t, profile, chromium, append(args, url)...)
	t.Cleanup(func() { browser.Stop() }) // unlike a kill, this ends its children
}

func TestJavaScriptDocumentedExample(t *testing.T) {
	node, w, dir := testserver.Program(t, "node"), startWeirForJS(t), t.TempDir()
	page, err := os.ReadFile("../docs/javascript.md")
	must(t, err)
	blocks := regexp.MustCompile("(?ms)^```js\r?\n(.*?)^```").FindAllStringSubmatch(string(page), -1)
	expectEqual(t, "the number of examples", len(blocks), 1)
	example := strings.ReplaceAll(blocks[0][1], "127.0.0.1:8080", w.addr("websocket"))
	must(t, os.WriteFile(filepath.Join(dir, "example.mjs"), []byte(example), 0o600))

	answer, err := http.Get("http://" + w.addr("websocket") + "/weir.js")
	must(t, err)
	defer answer.Body.Close()
	module, err := io.ReadAll(answer.Body)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "weir.mjs"), module, 0o600))

	script := testserver.Start(t, dir, node, withWebSocket, "--no-warnings", "example.mjs")
	expectEqual(t, "the exit code", script.Wait(), 0)
	expectEqual(t, "the output", script.Output(), "billing A-7\nsaw A-7\n")
	expectEqual(t, "pending entries", w.dial().Do("XPENDING", "orders", "billing").Items[0].Text, "0")
}
