package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

const users = `
users:
  - {name: ops, password: ops-secret, admin: true}
  - {name: viewer, password: viewer-secret, streams: {read: ["orders*"]}}
`

// logIn answers the browser's prompt for a name and a password.
func (b *tab) logIn(name, password string) {
	b.t.Helper()
	credentials := &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: name, Password: password}
	must(b.t, chromedp.Listen(b.ctx, func(event any) {
		go func() { // a failure shows as a page that does not load
			switch e := event.(type) {
			case *fetch.EventRequestPaused:
				_, _ = chromedp.Call(b.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID})
			case *fetch.EventAuthRequired:
				answer := fetch.ContinueWithAuthParams{RequestID: e.RequestID, AuthChallengeResponse: credentials}
				_, _ = chromedp.Call(b.ctx, fetch.ContinueWithAuth, answer)
			}
		}()
	}))
	_, err := chromedp.Call(b.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	must(b.t, err)
}

func TestUserSeesWhatTheirRightsAllow(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners+shop+users)
	w.do("AUTH", "ops", "ops-secret")
	w.do("XADD", "payroll", "*", "salary", "1")
	w.do("XADD", "orders", "*", "sku", "A-7")
	w.giveUp("orders", "billing", 1, "declined")

	b := openTab(t, w)
	b.logIn("viewer", "viewer-secret")
	b.load("")
	b.sees("viewer · Weir", "orders-dead")
	for _, hidden := range []string{"payroll", "Bridges", "Uptime"} {
		b.lacks(hidden)
	}
	b.expectNone(&b.failedRequests)
	for _, route := range []string{"streams/payroll", "streams/payroll/entries", "streams/payroll/tail", "bridges"} {
		b.visit(route)
		b.sees("Not allowed:")
	}
	b.visit("streams/orders-missing")
	b.sees(`Not found: there is no stream "orders-missing"`)
	b.visit("dead-letters/orders-dead")
	b.sees("sku A-7")
	b.press("Redrive")
	b.press("Redrive")
	b.sees("Stopped: 0 redriven", "Not allowed:")
}

func TestConsoleOutlastsARestart(t *testing.T) {
	t.Parallel()
	yaml := strings.Replace(listeners, "127.0.0.1:0", testserver.FreeAddr(t), 1)
	w := startWeir(t, yaml)
	b := openTab(t, w)
	b.load("")
	b.sees("No streams yet.")
	b.press("Dead letters")
	b.sees("No group that you may see has a dead_letter")
	b.press("Bridges")
	b.sees("No bridges")

	b.visit("streams/log/tail")
	b.sees("Live 0 seen")
	w.do("XADD", "log", "1-0", "n", "before")
	b.sees("n before")
	w.Stop()
	b.sees("Disconnected from Weir.")
	w.start(yaml)
	w.do("XADD", "log", "2-0", "n", "after")
	b.sees("Live 2 seen", "2-0 n after 1-0 n before")
	b.lacks("Disconnected")
}

func TestBridgesAndAFullDisk(t *testing.T) {
	t.Parallel()
	remote := startWeir(t, listeners)
	w := startWeir(t, listeners+fmt.Sprintf(`
  - {type: mqtt-bridge, name: plant, url: "tcp://%s", in: [{topic: "sensors/#", stream: telemetry}]}
limits: {min_free_disk: 1000TiB}
`, remote.addr("mqtt")))
	b := openTab(t, w)
	b.load("bridges")
	b.sees("Weir is refusing new entries.", "plant mqtt-bridge ~ Connected since ~ ~ · 0 disconnects", "In, from the remote telemetry")
	remote.Stop()
	b.sees("Disconnected since", "Last error:")
}
