package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const shop = `
streams:
  orders:
    subjects: ["orders.>"]
    retention: {max_age: 7d}
    groups:
      billing: {start: beginning, ack_wait: 5m, backoff: [1m, 10m], max_deliveries: 5, dead_letter: orders-dead}
      shipping: {start: beginning}
`

// TestViews shares one broker and one browser, which are slow to start.
func TestViews(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners+shop)
	b := openTab(t, w)
	b.load("streams")
	for _, view := range []struct {
		name string
		test func(*weir, *tab)
	}{
		{"groups", testGroups}, {"diagnosis", testDiagnosis}, {"streams", testStreams}, {"entries", testEntries}, {"tail", testTail},
		{"dead letters", testDeadLetters}, {"hostile text", testHostileText}, {"narrow", testNarrow},
	} {
		t.Log(view.name)
		view.test(w, b)
	}
	b.expectNone(&b.failedRequests)
}

func testGroups(w *weir, b *tab) {
	b.sees("orders OK ~ 0")
	w.repeat(100, func(i string) []string { return []string{"XADD", "orders", "*", "sku", "A-" + i} })
	b.press("Status")
	b.sees("100 ever added", "On disk ~ ~ ~ ~ free")
	b.lacks("On disk 0 B")
	b.press("Streams")
	b.press("orders")
	b.sees("billing No members 100", "max_age 7 d", "subjects orders.>")

	ids := w.take("orders", "billing", "over-resp", 30)
	w.do("WEIR.NACK", "orders", "billing", "over-resp", ids[0])
	w.joinOverWebSocket("orders", "billing", "over-ws")
	w.joinOverMQTT("orders", "billing", "over-mqtt")
	w.joinOverNATS("orders", "billing")
	b.press("billing")
	b.sees("over-resp RESP", "over-ws WebSocket Connected 8", "over-mqtt MQTT Connected 5", "nats NATS",
		"Lag 56", "Pending 44", "Waiting 1", "backoff 1 min, 10 min", ids[1]+" over-resp 1")
	b.press("Next")
	b.sees(ids[25] + " over-resp 1")
	b.press("8")
	b.sees("Pending entries of over-ws")
	b.counts("#pending tbody tr", 8)
	b.press("All members")
	b.until(`(document.querySelector("#pending input").focus(), true)`)
	b.do(chromedp.KeyEvent("MQTT"))
	b.counts("#pending tbody tr", 5)
	b.press("Pending")
	b.until(`document.querySelector("#members td").textContent === "over-resp"`)
	b.types("WEBSOCK")
	b.counts("#members tbody tr", 1)

	// A refresh leaves the focus where it is.
	b.until(`(document.querySelector("td button").focus(), true)`)
	w.repeat(500, func(string) []string { return []string{"XADD", "orders", "*", "sku", "B"} })
	b.sees("Lag 556")
	b.until(`document.activeElement.matches("td button")`)

	// The charts have what happened before the page was opened.
	b.do(chromedp.Reload())
	b.sees("Lag 556 Pending 44 600 300 0")
	b.counts("#members tbody tr", 1)
	b.until(`[...document.querySelectorAll(".charts .series-0 .line")].filter((line) => line.getBBox().width > 0).length === 2`)
}

func testDiagnosis(w *weir, b *tab) {
	w.repeat(5, func(i string) []string { return []string{"XADD", "stuck", "1700000000000-" + i, "customer", "same"} })
	w.do("XADD", "stuck", "*", "customer", "other")
	w.do("XADD", "full", "*", "n", "1")
	w.do("WEIR.RETENTION", "SET", "full", "max_entries", "1", "when_full", "refuse")
	for _, c := range []struct {
		group, policy string
		shown         []string
	}{
		{"capped", "max_pending 2", []string{"At max_pending No new entry goes out", "Next: "}},
		{"ordered", "order_by customer", []string{"Held by key", "4 held by key"}},
		{"refused", "dead_letter full", []string{"Dead letters refused", "Given up 5"}},
	} {
		w.do("XGROUP", "CREATE", "stuck", c.group, "0")
		w.do(strings.Fields("WEIR.POLICY SET stuck " + c.group + " " + c.policy)...)
		if c.group == "refused" {
			w.giveUp("stuck", c.group, 5, "broken")
		} else {
			w.take("stuck", c.group, "worker", 5)
		}
		b.visit("streams/stuck/groups/" + c.group)
		b.sees(c.shown...)
	}
}

func testStreams(w *weir, b *tab) {
	w.repeat(2000, func(i string) []string { return []string{"XADD", fmt.Sprintf("device:%04s", i), "*", "n", i} })
	b.press("Streams")
	b.sees("device:0001", "device:0050")
	b.counts("tbody tr", 50)
	b.press("Next")
	b.sees("device:0051", "device:0100")
	b.press("Previous")
	b.sees("device:0001")

	// Back returns to the same filter, order, page and scroll position.
	b.types("DEVICE:1")
	b.sees("1 to 50 of 1,000")
	b.until(`(document.querySelector("th button").click(), true)`)
	b.sees("device:1999")
	b.press("Next")
	b.press("device:1900")
	b.sees("This stream has no groups.")
	b.until(`scrollY === 0 && (history.back(), true)`)
	b.sees("51 to 100 of 1,000")
	b.until(`document.querySelector("input").value === "DEVICE:1" && scrollY > 500`)
	b.until(`[...document.querySelectorAll("td a")].at(-1).getBoundingClientRect().bottom < innerHeight`)

	b.types("e:199")
	b.counts("tbody tr", 10)
	b.types("D*:?000")
	b.counts("tbody tr", 2)
	b.types("[")
	b.sees("Nothing matches the filter.")
	b.visit("no/such/page")
	b.sees("No such page")
}

func testEntries(w *weir, b *tab) {
	w.repeat(60, func(i string) []string { return []string{"XADD", "log", i + "-0", "n", i} })
	b.visit("streams/log/entries")
	for _, step := range [][3]string{
		{"Newest", "60", "36"}, {"Older", "35", "11"}, {"Older", "10", "1"}, {"Newer", "35", "11"},
		{"Oldest", "25", "1"}, {"Newer", "50", "26"}, {"Newer", "60", "51"}, {"Older", "50", "26"},
	} {
		b.press(step[0])
		b.spans(step[1], step[2])
	}
	b.types("42" + kb.Enter)
	b.spans("42", "18")
	b.do(chromedp.Reload())
	b.spans("42", "18")
	b.types("30-7" + kb.Enter)
	b.sees("30-7 is not in the stream.")
	b.spans("30", "6")
	b.types("0-1" + kb.Enter)
	b.sees("No entries at or before this ID.")
}

// spans waits until the rows run from one ID's first part to another's.
func (b *tab) spans(top, bottom string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`[0, -1].map((i) => [...document.querySelectorAll("td .id")].at(i)?.textContent).join() === "%s-0,%s-0"`, top, bottom))
}

func testTail(w *weir, b *tab) {
	b.press("Live tail")
	b.sees("Live 0 seen", "Waiting for new entries.")
	w.repeat(500, func(i string) []string { return []string{"XADD", "log", fmt.Sprintf("1%03s-0", i), "n", i} })
	b.spans("1500", "1301")
	b.accountsFor(500)

	b.press("Pause")
	b.sees("Paused")
	w.do("XADD", "log", "2000-0", "n", "trimmed")
	w.do("XADD", "log", "MAXLEN", "1", "2001-0", "n", "kept")
	b.lacks("n kept")
	b.press("Resume")
	b.sees("Live", "n kept Gap 1 entry left the stream before the tail could show it.")
	b.accountsFor(502)
	b.counts("tbody tr:not(.marker)", 200)
}

func testDeadLetters(w *weir, b *tab) {
	w.repeat(2100, func(i string) []string { return []string{"XADD", "jobs", i + "-0", "job", i} })
	w.do("XGROUP", "CREATE", "jobs", "workers", "0")
	w.do("WEIR.POLICY", "SET", "jobs", "workers", "dead_letter", "jobs-dead")
	w.do("XADD", "jobs-dead", "*", "note", "put here directly")
	w.giveUp("jobs", "workers", 2100, "card declined")
	b.press("Dead letters")
	b.sees("jobs-dead jobs / workers 2,101")
	b.press("jobs-dead")
	b.sees("job 2100 jobs / workers 2100-0 Reason: card declined Deliveries: 1")

	b.press("Redrive all")
	b.sees("Redrive 2,101 dead letters?")
	b.press("Cancel")
	b.counts("dialog", 0)
	w.conn.Expect("XLEN jobs-dead", ":2101")

	b.press("Redrive")
	b.press("Redrive")
	b.sees("Done: 1 redriven, 0 skipped.")
	b.press("Close")
	b.lacks("job 2100")
	if ids := w.take("jobs", "workers", "worker", 5); strings.Join(ids, " ") != "2100-0" {
		b.t.Fatalf("redriven: %q", ids)
	}

	b.press("Redrive all")
	b.press("Redrive")
	b.sees("Done: 2,099 redriven, 1 skipped.")
	b.press("Close")
	b.sees("1 dead letter Redrive all", "Not a dead letter")
}

func testNarrow(_ *weir, b *tab) {
	b.do(chromedp.EmulateViewport(360, 700))
	for _, route := range []string{"streams/orders/entries", "dead-letters/jobs-dead", "dead-letters"} {
		b.visit(route)
		b.until(`document.querySelector("tbody tr") && document.documentElement.scrollWidth <= innerWidth`)
	}
	for _, route := range []string{"", "streams", "groups", "streams/orders", "streams/orders/groups/billing"} {
		b.visit(route)
		b.until(`document.querySelector("tbody tr, #attention .finding") && document.querySelector("main .badge").getBoundingClientRect().bottom < innerHeight`)
		b.until(`[...document.querySelectorAll("html, .scroll")].every((box) => box.scrollWidth <= box.clientWidth)`)
	}
}
