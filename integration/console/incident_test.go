package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

const users = `
users:
  - {name: ops, password: ops-secret, admin: true}
  - {name: viewer, password: viewer-secret, streams: {read: ["orders*"]}}
  - {name: prometheus, password: prometheus-secret, monitor: true}
`

// TestIncident follows an admin, a read-only user and a monitor through one broker, which starts empty.
func TestIncident(t *testing.T) {
	t.Parallel()
	w := startWeir(t, listeners+users)
	w.do("AUTH", "ops", "ops-secret")
	b := openTab(t, w)
	for _, job := range []struct {
		name string
		test func(*weir, *tab)
	}{
		{"login", testLogin}, {"empty broker", testEmptyBroker}, {"create", testCreate}, {"front page", testFrontPage},
		{"read-only user", testReadOnlyUser}, {"monitor", testMonitor}, {"expired session", testExpiredSession},
		{"group actions", testGroupActions}, {"stream actions", testStreamActions},
	} {
		t.Log(job.name)
		job.test(w, b)
	}
}

func testLogin(_ *weir, b *tab) {
	b.load("")
	b.logIn("ops", "wrong")
	b.sees("the user or the password is wrong")
	b.picture("login")
	b.logIn("ops", "ops-secret")
	b.sees("ops · Weir")
	b.until(`document.cookie === ""`)
}

func testEmptyBroker(w *weir, b *tab) {
	_, port, _ := strings.Cut(w.addr("resp"), ":")
	b.sees("No streams yet", "redis-cli -h 127.0.0.1 -p "+port+" --user ops", "nats -s nats://"+w.addr("nats"), b.origin+"/api/v1/streams/orders/entries")

	conn, err := nats.Connect(w.addr("nats"), nats.UserInfo("ops", "ops-secret"))
	must(b.t, err)
	defer conn.Close()
	must(b.t, conn.Publish("orders.eu", []byte("tea")))
	must(b.t, conn.Flush())
	b.sees("Create a stream for it")
	b.picture("empty")
	b.press("Create a stream for it")
	b.until(`document.querySelector("[name=name]").value === "orders" && document.querySelector("[name=subjects]").value === "orders.eu"`)
}

func testCreate(w *weir, b *tab) {
	b.fills("max_age", "soon")
	b.press("Create")
	b.sees("max_age: expected a duration")
	b.picture("create")
	b.fills("max_age", "3650d")
	b.press("Create")
	b.sees("Streams orders", "subjects orders.eu max_age 3650 d")

	b.press("Create group")
	b.fills("name", "billing")
	b.fills("backoff", "1m, 90s")
	b.fills("dead_letter", "orders-dead")
	b.press("Create")
	b.sees("orders billing", "Caught up", "backoff 1 min, 1 min 30 s dead_letter orders-dead")

	w.do("PUBLISH", "orders.us", "tea")
	b.press("Status")
	b.sees("weir stream edit orders --subjects 'orders.eu,orders.us'")
	b.press("Create a stream for it")
	b.press("Create")
	b.press("Add the subject")
	b.lacks("orders.us")
	b.visit("streams/orders")
	b.sees("subjects orders.eu, orders.us")
}

func testFrontPage(w *weir, b *tab) {
	w.repeat(200, func(i string) []string { return []string{"XGROUP", "CREATE", "quiet-" + i, "idle", "$", "MKSTREAM"} })
	w.do("XADD", "payroll", "*", "salary", "1")
	w.do("XGROUP", "CREATE", "payroll", "bank", "0")
	// One entry a minute, from 2023-11-14 22:01 UTC.
	for i := range 20 {
		w.do("XADD", "orders", orderID(i+1), "sku", "A-7")
	}
	b.press("Status")
	b.until(`document.querySelector(".finding").innerText.includes("orders / billing")`)
	b.sees("No members orders / billing", "Next:")
	b.press("orders / billing")
	b.sees("No members", "Lag 20")

	b.press("Groups")
	b.until(`document.querySelector("tbody tr").innerText.startsWith("billing")`)
	b.sees("billing No members orders 20", "1 to 50 of 202")
	b.types("PAYR")
	b.counts("tbody tr", 1)

	w.giveUp("orders", "billing", 1, "declined")
	w.take("orders", "billing", "worker", 5)
	b.press("Status")
	b.press("orders-dead")
	b.sees("sku A-7")

	// A worker that dies holding an entry is named, and the finding leads to it.
	dying := &weir{t: w.t, conn: resptest.Dial(w.t, w.addr("resp"))}
	dying.do("AUTH", "ops", "ops-secret")
	dying.do("XADD", "quiet-7", "*", "n", "1")
	dying.take("quiet-7", "idle", "crashed", 1)
	dying.conn.Close()
	b.press("Status")
	b.sees(`No active members quiet-7 / idle Member "crashed"`)
	b.press("quiet-7 / idle")
	b.sees("crashed RESP Away 1")
}

// orderID is the ID of an entry that was added so many minutes after 2023-11-14 22:00 UTC.
func orderID(minute int) string { return fmt.Sprintf("%d-0", 1699999200000+minute*60000) }

func (b *tab) becomes(user string) {
	b.t.Helper()
	b.press("Log out")
	b.sees("Log in User Password")
	b.visit("")
	b.logIn(user, user+"-secret")
	b.sees(user + " · Weir")
}

func testReadOnlyUser(_ *weir, b *tab) {
	b.becomes("viewer")
	b.sees("orders-dead")
	for _, hidden := range []string{"payroll", "Bridges", "Uptime"} {
		b.lacks(hidden)
	}
	for _, view := range [][2]string{
		{"streams", "orders-dead"}, {"groups", "billing"}, {"streams/orders", "max_age"}, {"streams/orders/groups/billing", orderID(2) + " worker"},
	} {
		b.visit(view[0])
		b.sees(view[1])
		b.lacks("payroll")
		b.until(`[...document.querySelectorAll("main button:not(.sort)")].every((button) => /^(Copy|\d+)$/.test(button.textContent))`)
	}
	for _, route := range []string{"streams/payroll", "streams/payroll/entries", "streams/payroll/tail", "bridges"} {
		b.visit(route)
		b.sees("Not allowed:")
	}
	b.visit("streams/orders-missing")
	b.sees(`Not found: there is no stream "orders-missing"`)
}

func testMonitor(_ *weir, b *tab) {
	b.becomes("prometheus")
	b.sees("No members payroll / bank", "Uptime", "Throughput")
	b.lacks("Not allowed")
	b.counts(`a[href*="streams"], a[href*="dead-letters"]`, 0)
}

func testExpiredSession(_ *weir, b *tab) {
	b.becomes("ops")
	b.visit("streams/orders/groups/billing")
	b.sees("Pending 5")
	_, err := chromedp.Call(b.ctx, network.ClearBrowserCookies, struct{}{})
	must(b.t, err)
	b.sees("Your session has ended.")
	b.lacks("billing")
	b.logIn("ops", "ops-secret")
	b.sees("orders billing", "Pending 5")
}
