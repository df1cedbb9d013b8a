package console

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const patience = 20 * time.Second

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, steps...))
}

// load opens the console afresh at a route.
func (b *tab) load(route string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.origin + "/#/" + route))
}

// visit goes to a route, and waits until the last view has gone.
func (b *tab) visit(route string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(location.hash = %q, true)`, "#/"+route))
	b.settle()
}

// settle lets the events that are queued run.
func (b *tab) settle() {
	b.t.Helper()
	b.do(chromedp.Evaluate[chromedp.Void](`new Promise((done) => setTimeout(done))`, chromedp.EvalAwaitPromise))
}

// skipWaits gives a page the function skipWaits, which runs its timers of up to 5 s now. A view still has to refresh
// by its own timer, but a test does not sit through the interval.
const skipWaits = `{
	const [start, cancel, timers] = [setTimeout, clearTimeout, new Map()];
	window.clearTimeout = (id) => (timers.delete(id), cancel(id));
	window.setTimeout = (callback, ms) => {
		const run = () => (clearTimeout(id), callback());
		const id = start(run, ms);
		if (ms <= 5000) timers.set(id, run);
		return id;
	};
	window.skipWaits = () => [...timers.values()].forEach((run) => run());
}`

// until waits for a JavaScript expression to be true.
func (b *tab) until(condition string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 160*time.Millisecond) {
		if met, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+condition+")")); met {
			return
		} else if ctx.Err() != nil {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](pageText))
			b.t.Fatalf("never true: %s\nlast error: %v\nthe page says: %.3000s", condition, err, text)
		} else if pause >= 40*time.Millisecond {
			_ = chromedp.Do(ctx, chromedp.Evaluate[chromedp.Void]("skipWaits()")) // the page may be loading
		}
		<-time.After(pause)
	}
}

// pageText is what can be seen, with one space for any run of white space.
const pageText = `document.body.innerText.replace(/\s+/g, " ")`

// sees waits until the page shows all the texts. In them, ~ stands for one word.
func (b *tab) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf(`new RegExp(%q).test(%s)`, strings.ReplaceAll(regexp.QuoteMeta(text), "~", `\S+`), pageText))
	}
}

func (b *tab) lacks(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`!%s.includes(%q)`, pageText, text))
}

func (b *tab) counts(selector string, n int) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.querySelectorAll(%q).length === %d`, selector, n))
}

// press works the first link or button whose label starts so, with the keyboard.
func (b *tab) press(label string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(() => {
		const controls = [...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button:enabled")];
		const control = controls.find((c) => c.textContent === %[1]q) ?? controls.find((c) => c.textContent.startsWith(%[1]q));
		control?.focus();
		return control === document.activeElement;
	})()`, label))
	b.do(chromedp.KeyEvent(kb.Enter))
	b.settle()
}

// fills replaces what a form's field has. An option is chosen by its text.
func (b *tab) fills(field, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(document.querySelector("form [name=%s]").value = %q, true)`, field, text))
}

// logIn fills in the login page.
func (b *tab) logIn(name, password string) {
	b.t.Helper()
	b.fills("user", name)
	b.fills("password", password)
	b.press("Log in")
}

// confirms presses a dialog's button, waits for the report, and closes the dialog.
func (b *tab) confirms(label, report string) {
	b.t.Helper()
	b.press(label)
	b.sees(report)
	b.press("Close")
}

// types replaces what the view's input has.
func (b *tab) types(keys string) {
	b.t.Helper()
	b.until(`(document.querySelector("input").focus(), document.activeElement.select(), true)`)
	b.do(chromedp.KeyEvent(keys))
}
