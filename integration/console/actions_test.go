package console

import (
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"
)

// testGroupActions starts with orders 2 to 6 pending, and 7 to 20 not yet delivered.
func testGroupActions(w *weir, b *tab) {
	b.press("Pause")
	b.press("Pause")
	b.sees("Paused", "Resume")
	if ids := w.take("orders", "billing", "worker", 1); len(ids) > 0 {
		b.t.Fatalf("a paused group delivered %q", ids)
	}
	b.press("Resume")
	b.press("Resume")
	b.lacks("Paused")
	b.until(`(scrollTo(0, 0), true)`)

	testPointerHoldsRefreshes(b)

	b.press("Give up")
	b.sees("Give up 1 entry? "+orderID(2), "dead-letter stream orders-dead")
	b.fills("reason", "poison")
	b.confirms("Give up", "Gave up 1 entry.")
	b.lacks(orderID(2))
	b.press("Skip")
	b.sees("Skip 1 entry? " + orderID(3))
	b.confirms("Skip", "Skipped 1 entry.")
	w.conn.Expect("XLEN orders-dead", ":2")

	b.press("Give up by ID")
	b.fills("ids", "seven")
	b.press("Continue")
	b.sees("expected an ID")
	b.fills("ids", orderID(4)+", "+orderID(20)+" 5-5")
	b.press("Continue")
	b.sees("Give up 2 entries?", "no unacknowledged entry 5-5")
	b.confirms("Give up", "Gave up 2 entries.")
	b.press("Skip by ID")
	b.fills("ids", orderID(19))
	b.press("Continue")
	b.confirms("Skip", "Skipped 1 entry.")
	b.sees("Lag 12", "Pending 2")

	b.press("Remove")
	b.sees("Remove the member worker? It holds 2 entries.")
	b.confirms("Remove", "Released 2 entries")
	b.sees("This group has no members.")

	// A form outlasts a refresh, and sends only what was changed in it.
	b.press("Edit")
	b.until(`document.querySelector("[name=backoff]").value === "1m, 90s"`)
	b.fills("ack_wait", "45s")
	w.do("WEIR.POLICY", "SET", "orders", "billing", "max_pending", "500")
	b.sees("max_pending 500")
	b.press("Save")
	b.sees("ack_wait 45 s backoff 1 min, 1 min 30 s", "max_pending 500")

	testSeek(w, b)

	b.press("Delete")
	b.sees("Delete the group billing? It has 0 entries still to deliver, and 1 pending entry.")
	b.press("Delete")
	b.sees("This stream has no groups.")
}

// testPointerHoldsRefreshes counts the calls of a poll of its own, which it wakes as a change would.
func testPointerHoldsRefreshes(b *tab) {
	at, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]float64](`((box) => [box.x + 5, box.y + 5])(document.querySelector("main button").getBoundingClientRect())`))
	must(b.t, err)
	b.do(chromedp.MouseEvent("mouseMoved", at[0], at[1]), chromedp.Evaluate[chromedp.Void](`(async () => {
		const [{ poll }, { events }] = await Promise.all([import("./js/poll.js"), import("./js/api.js")]);
		window.loads = 0;
		poll(new AbortController().signal, document.createElement("div"), async () => ++loads > 1 && "done");
		for (let frame = 0; frame < 3; frame++) {
			await new Promise(requestAnimationFrame);
			events.dispatchEvent(new Event("changed"));
		}
	})()`, chromedp.EvalAwaitPromise))
	b.until(`loads === 1`)
	b.do(chromedp.MouseEvent("mouseMoved", 1, 1))
	b.until(`loads === 2`)
}

func testSeek(w *weir, b *tab) {
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Europe/Berlin"})
	must(b.t, err)
	b.press("Seek")
	b.fills("to", "2023-11-14 23:10")
	b.press("Continue")
	b.sees("Skip 0 entries, and deliver 2 again?", orderID(9)) // giving up order 20 has moved the cursor there
	b.confirms("Seek", "Done")
	if ids := w.take("orders", "billing", "worker", 7); len(ids) != 7 || ids[5] != orderID(10) {
		b.t.Fatalf("after the seek, the group delivered %q", ids)
	}

	// An entry that arrives after the question is not skipped.
	b.press("Seek")
	b.fills("to", "end")
	b.press("Continue")
	b.sees("the group will not process")
	w.do("XADD", "orders", orderID(21), "sku", "late")
	b.confirms("Seek", "Done")
	if ids := w.take("orders", "billing", "worker", 5); len(ids) != 1 || ids[0] != orderID(21) {
		b.t.Fatalf("after the seek, the group delivered %q", ids)
	}
}

// testStreamActions starts with orders 1 to 21.
func testStreamActions(w *weir, b *tab) {
	w.do("XGROUP", "CREATE", "orders", "audit", "0")
	b.press("Edit")
	b.fills("subjects", "orders.>, returns.*")
	b.fills("max_entries", "18")
	b.press("Save")
	b.sees("Save, and remove 3 entries?")
	b.press("Back")
	b.fills("max_entries", "20")
	b.press("Save")
	b.sees("Save, and remove 1 entry?")
	w.conn.Expect("XLEN orders", ":21")
	b.press("Save and remove")
	b.sees("Entries 20", "subjects orders.>, returns.* max_age 3650 d max_entries 20")
	w.do("WEIR.RETENTION", "SET", "orders", "max_entries", "")

	// Entries that arrive after a question are kept.
	b.press("Trim")
	b.fills("max_len", "15")
	b.press("Continue")
	b.sees("Remove 5 entries from orders?", "through "+orderID(6), "some group has not yet acknowledged 5 of them")
	b.picture("trim")
	w.do("XADD", "orders", orderID(22), "sku", "late")
	b.confirms("Trim", "Removed 5 entries.")
	b.press("Purge")
	b.sees("Purge 16 entries from orders?")
	b.press("Cancel")
	w.conn.Expect("XLEN orders", ":16")

	b.press("Purge")
	b.sees("Purge 16 entries from orders?")
	w.do("XADD", "orders", orderID(23), "sku", "late")
	b.losesReplies("*/purge")
	b.confirms("Purge", "The outcome is unknown")
	b.sees("Entries 1 ", "audit")

	b.press("Delete")
	b.sees("Delete orders and its 1 entry? This also deletes 1 group")
	b.press("Delete")
	b.sees("All streams")
	w.conn.Expect("EXISTS orders", ":0")
}

// losesReplies lets requests for a URL pattern reach the broker, and fails them once it has answered.
func (b *tab) losesReplies(pattern string) {
	b.t.Helper()
	must(b.t, chromedp.Listen(b.ctx, func(event any) {
		if paused, ok := event.(*fetch.EventRequestPaused); ok {
			go func() { // a failure shows as a dialog that never ends
				_, _ = chromedp.Call(b.ctx, fetch.FailRequest, fetch.FailRequestParams{RequestID: paused.RequestID, ErrorReason: "ConnectionReset"})
			}()
		}
	}))
	_, err := chromedp.Call(b.ctx, fetch.Enable, fetch.EnableParams{Patterns: []*fetch.RequestPattern{{URLPattern: pattern, RequestStage: "Response"}}})
	must(b.t, err)
}
