package console

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

// tab is a Chromium that shows the console. Its test fails if the page logs
// anything, breaks its content security policy, or asks another origin.
type tab struct {
	t      *testing.T
	ctx    context.Context
	origin string

	mu       sync.Mutex
	problems []string
	// failedRequests are problems only in a test that expects none.
	failedRequests []string
}

func openTab(t *testing.T, w *weir) *tab {
	t.Helper()
	return openTabAt(t, w.addr("admin"))
}

func openTabAt(t *testing.T, addr string) *tab {
	t.Helper()
	b := &tab{t: t, ctx: startChromium(t), origin: "http://" + addr}
	must(t, chromedp.Listen(b.ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok && !b.isOwn(sent.Request.URL) {
			b.note(&b.problems, "a request for "+sent.Request.URL)
		}
	}))
	messages := chromedp.Console(b.ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			} else if message.Source == "network" {
				b.note(&b.failedRequests, message.Text+": "+message.URL)
			} else {
				b.note(&b.problems, message.String())
			}
		}
	}()
	t.Cleanup(func() { b.expectNone(&b.problems) })
	b.do(chromedp.EmulateViewport(1280, 900))
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: skipWaits})
	must(t, err)
	return b
}

func startChromium(t *testing.T) context.Context {
	t.Helper()
	program := testserver.Program(t, "chromium")
	profile, err := os.MkdirTemp("", "weir-chromium") //nolint:usetesting // TempDir fails the test if a child of Chromium's is still writing
	must(t, err)
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.UserDataDir(profile), chromedp.Env("TMPDIR=" + profile),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Each window would start processes for parts of the browser's own interface.
		chromedp.Flag("disable-features", "WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,PreloadTopChromeWebUI,SpareRendererForSitePerProcess"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root, it does not start with its sandbox
	}
	for _, flag := range strings.Fields(`headless disable-gpu disable-quic no-first-run disable-background-networking
		disable-component-update disable-sync disable-popup-blocking hide-scrollbars`) {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, release := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, _ := chromedp.NewContext(allocator)
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // release kills it if this fails
		release()
		testserver.Eventually(t, "Chromium to leave its profile", func() bool { return os.RemoveAll(profile) == nil })
	})
	return ctx
}

func (b *tab) isOwn(url string) bool { return strings.HasPrefix(url, b.origin+"/") }

func (b *tab) note(list *[]string, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*list = append(*list, text)
}

func (b *tab) expectNone(list *[]string) {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, text := range *list {
		b.t.Error("in the browser:", text)
	}
}
