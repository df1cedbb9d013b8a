package console

import (
	"strings"
)

const markup = `<img src=x onerror=alert(1)><script>alert(2)</script>`

// testHostileText takes one name through every view, as a stream, a group, a
// member, a field, a value and a reason.
func testHostileText(w *weir, b *tab) {
	for _, c := range []struct{ name, shown string }{
		{"!a" + markup + "/../%2F?#&+\"'\u202e\x1b\n", "!a" + markup + `/../%2F?#&+"'\u{202e}\x1b\n`},
		{"!b\xff\x00/<b>", `!b\xff\x00/<b>`},
	} {
		name, shown := c.name, c.shown
		safe := func(texts ...string) {
			b.t.Helper()
			b.sees(texts...)
			b.counts("main img, main script, td b, h1 b", 0)
			b.until(`!/[\0-\x1f\u202e]/.test(document.querySelector("main").textContent)`)
		}
		w.do("XGROUP", "CREATE", name, name, "0", "MKSTREAM")
		w.do("WEIR.POLICY", "SET", name, name, "dead_letter", name+"dead", "order_by", name)
		w.do("XADD", name, "1-0", name, markup)
		w.do("XADD", name, "2-0", name, markup)
		w.giveUp(name, name, 1, markup)
		w.take(name, name, name, 1)

		b.visit("streams")
		b.press(shown)
		safe("Streams "+shown+" Edit", shown+" Working")
		b.press("Entries")
		safe("2-0 " + shown + " " + markup)
		b.press("Overview")
		b.press(shown)
		safe(shown+" RESP", "2-0 "+shown+" 1", "order_by "+shown)
		b.visit("dead-letters")
		b.press(shown + "dead")
		safe(shown + " / " + shown + " 1-0 Reason: " + markup)
		b.press("Redrive")
		safe("It leaves " + shown + "dead")
		b.press("Redrive")
		safe("Done: 1 redriven")
	}

	w.do("XADD", "odd", "1-0", "tag", "a", "tag", "", "raw", "\xff\x00\x01", "long", strings.Repeat("x", 1000)+"END")
	w.do("XADD", "odd", "2-0", "__proto__", "javascript:alert(3)")
	b.visit("streams/odd/entries")
	b.sees("tag a tag empty raw binary, 3 B ff 00 01", "__proto__ javascript:alert(3)", "Show more (703 characters left)")
	b.lacks("END")
	b.press("Show more")
	b.sees("xEND")
	w.do("XADD", "odd", "2-1", "controls", strings.Repeat("a\x01", 50_000))
	b.press("Newest")
	b.press("Show more (99,700")
	b.sees("Show more (97,700 characters left)")

	b.press("Live tail")
	b.sees("Live 0 seen")
	w.do("XADD", "odd", "3-0", markup, "\u2066"+markup)
	b.sees(markup + ` \u{2066}` + markup)
	b.counts("main img, main script", 0)
}
