package console

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const entryUsers = `
users:
  - {name: ops, password: ops-secret, admin: true}
  - {name: viewer, password: viewer-secret, streams: {read: ["*"]}}
  - {name: worker, password: worker-secret, streams: {consume: ["*"]}}
`

// relay is the network between the browser and Weir.
type relay struct {
	httputil.ReverseProxy
	// lose is how many more answers to a change it drops, after Weir has acted.
	lose atomic.Int32
	// stall keeps a search from being answered.
	stall atomic.Bool
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch {
	case request.Method == http.MethodPost && r.lose.Add(-1) >= 0:
		r.ReverseProxy.ServeHTTP(httptest.NewRecorder(), request)
		panic(http.ErrAbortHandler)
	case strings.HasSuffix(request.URL.Path, "/find") && r.stall.Load():
		<-request.Context().Done()
	default:
		r.ReverseProxy.ServeHTTP(w, request)
	}
}

// TestEntryViews has a read-only user and an admin in Tehran share one broker and one browser.
func TestEntryViews(t *testing.T) {
	t.Parallel()
	addr := testserver.FreeAddr(t)
	yaml := strings.Replace(listeners, "127.0.0.1:0", addr, 1) + entryUsers
	w := startWeir(t, yaml)
	w.do("AUTH", "ops", "ops-secret")
	network := new(relay)
	network.Director = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: addr}).Director //nolint:staticcheck // it keeps the Host
	network.ErrorLog = log.New(io.Discard, "", 0)                                                        // it would log the tail that the restart cuts off
	network.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	server := httptest.NewServer(network)
	t.Cleanup(server.Close)
	b := openTabAt(t, server.Listener.Addr().String())
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tehran"})
	must(t, err)
	addValues(w)
	addLog(w)

	b.load("streams/log")
	b.logIn("worker", "worker-secret")
	b.sees("ever added")
	b.lacks("Find")
	b.visit("streams/log/find?q=n")
	b.sees("Not allowed:")
	b.counts("form", 0)
	for _, user := range []string{"viewer", "ops"} {
		t.Log(user)
		b.becomes(user)
		testValues(b)
		testPositions(b)
		testFind(b, network)
		testLetterList(w, b, user)
		testTailMarkers(w, b, user+"-tail")
	}
	testLostAnswers(w, b, network)
	testTailOverRestart(w, b, yaml)
	testSevenTabs(w, b)
}

const (
	orderJSON = `{"id":12345678901234567890,"total":1.10,"2":"b","1":"a","id":{ },"tags":["x",1e3],"نام":"سارا","error":"boom\n\tat main"}`
	trace     = "java.lang.IllegalStateException: card declined\r\n\tat shop.Billing.charge(Billing.java:42)\n\tat shop.Worker.run(Worker.java:7)"
	family    = "👨\u200d👩\u200d👧\u200d👦"
	emoji     = family + " ❤\ufe0f 1\ufe0f\u20e3 👩🏽\u200d💻 🇮🇷 🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"
	persian   = "می\u200cخواهم سفارش\u200cها را ببینم!"
)

func addValues(w *weir) {
	w.do("XADD", "values", "1700000000000-0", "cut-emoji", strings.Repeat("x", 295)+family, "cut-persian", strings.Repeat("x", 296)+" "+persian,
		"deceptive", "pay\u200dpal \u202egpj.exe a\ufe0f 🏴\U000e0068\U000e0069\U000e007f\n")
	w.do("XADD", "values", "1700000001000-0", "order", orderJSON, "trace", trace, "emoji", emoji, "persian", persian, "broken", `{"a":1,`)
}

// shows waits until a field's value has exactly this text.
func (b *tab) shows(field, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll(".fields dt")].find((dt) => dt.textContent === %q)
		.nextSibling.querySelector(".text").textContent === decodeURIComponent(%q)`, field, url.PathEscape(text)))
}

func testValues(b *tab) {
	b.visit("streams/values/entries")
	b.shows("order", `{
  "id": 12345678901234567890,
  "total": 1.10,
  "2": "b",
  "1": "a",
  "id": {},
  "tags": [
    "x",
    1e3
  ],
  "نام": "سارا",
  "error": "boom\n\tat main"
}`)
	b.shows("trace", trace)
	b.shows("emoji", emoji)
	b.shows("persian", persian)
	b.shows("broken", `{"a":1,`)
	b.shows("cut-emoji", strings.Repeat("x", 295)+"…")
	b.shows("cut-persian", strings.Repeat("x", 296)+" …")
	b.shows("deceptive", `pay\u{200d}pal \u{202e}gpj.exe a\u{fe0f} 🏴\u{e0068}\u{e0069}\u{e007f}\n`)
	b.until(`[...document.querySelectorAll("bdi:dir(rtl)")].some((text) => text.textContent.endsWith("!"))`)
	b.looksRight("values")

	// The first copy uses the clipboard API, and the second goes without, as on plain HTTP.
	b.until(`(addEventListener("paste", (event) => window.pasted = event.clipboardData.getData("text")), true)`)
	for _, original := range []string{orderJSON, trace} {
		b.press("Copy")
		b.until(`document.activeElement.textContent === "Copied" && (document.activeElement.remove(), true)`)
		b.do(chromedp.KeyEvent(kb.Paste))
		b.until(fmt.Sprintf(`window.pasted === decodeURIComponent(%q)`, url.PathEscape(original)))
		b.until(`Object.defineProperty(navigator, "clipboard", {value: undefined, configurable: true})`)
	}
	b.until(`delete navigator.clipboard`)
}

// looksRight checks that the view fits a phone. With -gallery it also takes pictures.
func (b *tab) looksRight(name string) {
	b.t.Helper()
	for _, width := range []int64{390, 1280} {
		b.do(chromedp.EmulateViewport(width, 900))
		b.until(`[...document.querySelectorAll("html, .scroll")].every((box) => box.scrollWidth <= box.clientWidth)`)
		if *gallery != "" {
			b.capture(filepath.Join(*gallery, fmt.Sprintf("entries-%s-%d.png", name, width)))
		}
	}
}

// logID is that of the entry of a minute. Minute 0 is 2023-11-15 01:30 in Tehran.
func logID(minute int) string { return fmt.Sprint(1699999200500 + minute*60000) }

func addLog(w *weir) {
	minute := 0
	w.repeat(120, func(i string) []string {
		minute++
		return []string{"XADD", "log", logID(minute) + "-0", "n", i, "level", []string{"Error", "info"}[minute%2], "url", "/pay?order=" + i}
	})
}

func testPositions(b *tab) {
	b.visit("streams/log/entries")
	b.sees(logID(120) + "-0 2023-11-15 03:30:00 +03:30")
	for _, c := range []struct {
		typed       string
		top, bottom int
	}{
		{"2023-11-15 01:40:00 +03:30", 34, 10}, {"2023-11-15 01:50", 44, 20}, {"2023-11-14T22:30:00Z", 54, 30},
		{"36500d", 25, 1}, {logID(70) + "-0", 70, 46}, {"5m", 120, 96},
	} {
		b.fills("at", c.typed)
		b.press("Go")
		b.spans(logID(c.top), logID(c.bottom))
	}
	b.sees("Nothing later")
	b.types("2023-02-30")
	b.until(`document.querySelector("input").validationMessage.startsWith("Enter an ID")`)
}

func testFind(b *tab, network *relay) {
	find := func(query, since, until string) {
		b.fills("q", query)
		b.fills("since", since)
		b.fills("until", until)
		b.until(`(document.querySelector("form").requestSubmit(), true)`)
	}
	b.press("Find")
	find("level=Error", "", "")
	b.sees("The first 50 matches")
	b.press("More results")
	b.sees("60 matches in 120 entries")
	b.counts("tbody tr", 60)

	find("ERROR", "2023-11-15 01:40", "2023-11-15 01:44:00 +03:30")
	b.sees("3 matches")
	b.spans(logID(10), logID(14))
	b.looksRight("find")
	b.press(logID(12))
	b.spans(logID(12), logID(1))
	b.until(`(history.back(), true)`)
	b.sees("3 matches")
	b.until(`document.querySelector("[name=since]").value === "2023-11-15 01:40"`)

	find("order=77", "", "")
	b.sees("No match in 120 entries")
	network.stall.Store(true)
	b.press("Search for it as text")
	b.counts("progress", 1)
	b.press("Cancel")
	b.sees("Stopped with 0 matches")
	network.stall.Store(false)
	b.press("Continue")
	b.sees("1 match in 120 entries", "/pay?order=77")
}
