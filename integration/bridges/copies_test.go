package bridges_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const (
	ordersBridge = `{type: nats-bridge, name: hq, url: "nats://%s", out: [{stream: orders, subject: orders, jetstream: true}]}`
	ordersGroup  = "nats-bridge:hq:orders"
)

// startOrders runs a JetStream, and returns its address and a function that counts its messages.
func startOrders(t *testing.T) (addr string, count func() uint64) {
	addr = testserver.StartNATS(t).Addr
	nc := must(nats.Connect(addr))
	t.Cleanup(nc.Close)
	orders := must(must(jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute))).CreateStream(t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders"}, Duplicates: time.Hour}))
	return addr, func() uint64 { return must(orders.Info(t.Context())).State.Msgs }
}

// order adds 100 like entries, with the IDs from first on.
func order(conn *resptest.Conn, first int) {
	for i := range 100 {
		conn.Do("XADD", "orders", strconv.Itoa(first+i), "data", "x")
	}
}

func awaitSent(t *testing.T, conn *resptest.Conn) {
	testserver.Eventually(t, "every entry to be sent", func() bool {
		group := conn.Do("XINFO", "GROUPS", "orders").Items[0]
		return group.Get("lag").Text == "0" && group.Get("pending").Text == "0"
	})
}

// node is a Weir with the orders bridge, and a directory of its own.
type node struct {
	t         *testing.T
	dir, addr string
	weir      *testserver.Process
}

func newNode(t *testing.T, remote string) *node {
	n := &node{t: t, dir: t.TempDir(), addr: testserver.FreeAddr(t)}
	yaml := fmt.Sprintf("adapters: [{type: resp, listen: %q}, {type: admin, listen: %q}, "+ordersBridge+"]", n.addr, testserver.FreeAddr(t), remote)
	if err := os.WriteFile(filepath.Join(n.dir, "broker.yaml"), []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	return n
}

func (n *node) command(args ...string) {
	if code := testserver.Start(n.t, n.dir, testserver.Weir(n.t), args...).Wait(); code != 0 {
		n.t.Fatalf("weir %q exited with %d", args, code)
	}
}

func (n *node) serve() *resptest.Conn {
	n.weir = testserver.Start(n.t, n.dir, testserver.Weir(n.t), "serve")
	n.weir.AwaitOutput("bridge connected")
	return resptest.Dial(n.t, n.addr)
}

func TestBackupRestoredTwiceSendsAllNewEntries(t *testing.T) {
	t.Parallel()
	remote, count := startOrders(t)
	backup := filepath.Join(t.TempDir(), "backup.tar")
	for run := range 3 {
		n := newNode(t, remote)
		if run > 0 {
			n.command("restore", backup)
		}
		conn := n.serve()
		if run == 0 {
			order(conn, 1)
			n.command("backup", backup)
		}
		order(conn, 101)
		if awaitSent(t, conn); count() != uint64(200+100*run) {
			t.Fatalf("JetStream has %d messages after run %d", count(), run)
		}
		n.weir.Stop()
	}
}

func TestBackupWithEntriesInFlightRestoredTwiceSendsEachOnce(t *testing.T) {
	t.Parallel()
	remote, count := startOrders(t)
	link, backup := testserver.StartLink(t, remote), filepath.Join(t.TempDir(), "backup.tar")
	original := newNode(t, link.Addr)
	conn := original.serve()
	link.Throttle(500)
	order(conn, 1)
	testserver.Eventually(t, "a message", func() bool { return count() > 0 })
	original.command("backup", backup)
	original.weir.Kill()
	link.Cut()
	for i := range uint64(2) {
		restored := newNode(t, remote)
		restored.command("restore", backup)
		conn := restored.serve()
		order(conn, 101)
		if awaitSent(t, conn); count() != 200+100*i {
			t.Fatalf("JetStream has %d messages after copy %d", count(), i)
		}
	}
}

func TestFailoverSendsEachEntryOnce(t *testing.T) {
	t.Parallel()
	remote, count := startOrders(t)
	link := testserver.StartLink(t, remote)
	c := clustertest.New(t, clustertest.Options{Binary: testserver.Weir(t), Direct: true})
	c.Bridges = []string{fmt.Sprintf(ordersBridge, link.Addr)}
	c.StartAll()
	first := c.Leader()
	first.AwaitOutput("bridge connected")
	link.Throttle(5000)
	order(first.Dial(), 1)
	testserver.Eventually(t, "some messages", func() bool { return count() >= 10 })
	first.Kill()
	link.Throttle(0)

	conn := c.Leader(c.Others(first)...).Dial()
	order(conn, 101)
	if reply := conn.Do("XGROUP", "SETID", "orders", ordersGroup, "0").String(); !strings.Contains(reply, "OK") { // so that all are sent again
		t.Fatal(reply)
	}
	if awaitSent(t, conn); count() != 200 {
		t.Errorf("JetStream has %d messages", count())
	}
}
