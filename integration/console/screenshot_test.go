package console

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

var (
	screenshot = flag.String("screenshot", "", "write the manual's picture of the console to this `file`")
	gallery    = flag.String("gallery", "", "write pictures of every view, light, dark and narrow, to this `folder`")
)

// TestScreenshot plays two minutes in which the only worker of a group dies.
func TestScreenshot(t *testing.T) {
	if *screenshot == "" && *gallery == "" {
		t.Skip("needs -screenshot or -gallery")
	}
	t.Parallel()
	remote := startWeir(t, listeners)
	bridge := fmt.Sprintf(`
  - type: mqtt-bridge
    name: plant
    url: tcp://%s
    in: [{topic: "sensors/#", stream: telemetry}]
    out: [{stream: orders, topic: hq}]`, remote.addr("mqtt"))
	w := startWeir(t, listeners+bridge+shop)
	order := func(n int) {
		w.repeat(n, func(i string) []string {
			return []string{"XADD", "orders", "*", "customer", "c-10" + i, "items", `[{"sku":"A-7","quantity":` + i + `}]`, "total", i + "9.90"}
		})
	}
	order(60)
	w.giveUp("orders", "billing", 3, "card declined")
	w.do("XGROUP", "DELCONSUMER", "orders", "billing", "worker")

	billing := &weir{t: t, conn: resptest.Dial(t, w.addr("resp"))}
	work := func(member *weir, stream, group string, n int) {
		if ids := member.take(stream, group, group+"-1", n); len(ids) > 0 {
			member.do(append([]string{"XACK", stream, group}, ids...)...)
		}
	}
	w.do("XGROUP", "CREATE", "emails", "sender", "0", "MKSTREAM")
	w.repeat(12_000, func(i string) []string { return []string{"XADD", "emails", "*", "to", "c-" + i} })
	b := openTab(t, w)
	b.load("")
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for i := range 1100 {
		<-tick.C
		order(int(24 + 4*math.Sin(float64(i)/70) + 2*math.Sin(float64(i)/23)))
		work(w, "orders", "shipping", 100)
		work(w, "emails", "sender", 6)
		if i < 700 {
			work(billing, "orders", "billing", 100)
		} else if i == 700 {
			billing.take("orders", "billing", "billing-1", 20)
			billing.conn.Close()
		}
	}
	if *screenshot != "" {
		b.do(chromedp.EmulateViewport(1280, 830))
		b.capture(*screenshot)
	}
	for _, route := range []string{"", "streams", "groups", "streams/orders", "streams/orders/groups/billing", "streams/orders/entries", "dead-letters/orders-dead", "bridges"} {
		b.visit(route)
		b.until(`document.querySelector("tbody tr, #attention .finding")`)
		b.picture(cmp.Or(strings.ReplaceAll(route, "/", "-"), "status"))
	}
}

// picture adds what the tab shows to the gallery, if one is asked for.
func (b *tab) picture(name string) {
	if *gallery == "" {
		return
	}
	for _, look := range []struct {
		scheme string
		width  int64
	}{{"light", 390}, {"dark", 1280}, {"light", 1280}} {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}}
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		must(b.t, err)
		b.do(chromedp.EmulateViewport(look.width, 900))
		b.capture(filepath.Join(*gallery, fmt.Sprintf("%s-%s-%d.png", name, look.scheme, look.width)))
	}
}

func (b *tab) capture(path string) {
	png, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	must(b.t, err)
	must(b.t, os.WriteFile(path, png, 0o600))
}
