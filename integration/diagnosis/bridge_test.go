package diagnosis

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/weirmq/weir/adapters/admin"
	"github.com/weirmq/weir/adapters/natsbridge"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// A bridge dials through the operating system, so this test runs in real time.
func TestDisconnectedBridgeExplainsItsGroup(t *testing.T) {
	t.Parallel()
	remote, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer remote.Close()
	go func() {
		for conn, err := remote.Accept(); err == nil; conn, err = remote.Accept() {
			_ = conn.Close() // the bridge only has to fail
		}
	}()
	b := adaptertest.Start(t, fmt.Sprintf(`adapters:
  - {type: admin, listen: "127.0.0.1:0"}
  - {type: nats-bridge, name: hq, url: "nats://%s", out: [{stream: s, subject: s}]}
`, remote.Addr()), admin.Type, natsbridge.Type)
	n := &node{world: &world{t: t}, admin: b.Addr(), http: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	equal(t, n.call(`POST /api/v1/streams/s/entries {"fields":{"f":"v"}}`, nil), http.StatusOK)
	var answer string
	testserver.Eventually(t, "the bridge to fail", func() bool {
		n.call("GET /api/v1/diagnosis", &answer)
		return strings.Contains(answer, "The last error was")
	})
	n.expect("", "critical no_members s", "warning bridge_down hq")
	contains(t, answer, `Bridge \"hq\" reads this group`)
}
