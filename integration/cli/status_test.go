package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestStatusLeadsToTheGroupInTrouble(t *testing.T) {
	t.Parallel()
	i := newIncident(t, startWeir(t, listeners+operators+"sync: 1s"))
	for n := range 200 {
		i.Expect(fmt.Sprintf("XGROUP CREATE s%d g 0 MKSTREAM", n), "+OK")
	}
	i.Expect("XGROUP CREATE quiet g 0 MKSTREAM", "+OK")
	i.sh("status --yes").prints(`Nothing needs attention\. Checked 201 streams and 201 groups\.`)

	const worker = "ann\x1b[2J"
	i.fill("held", 3)
	dying := newIncident(t, i.weir)
	dying.take("held", worker, 3, "1-0 2-0 3-0")
	dying.Close()
	testserver.Eventually(t, "the worker to be missed", func() bool { return strings.HasPrefix(i.sh("status").out, "CRITICAL") })
	for _, user := range []string{"root", "viewer", "watcher"} {
		i.as(user).sh("status").prints(`CRITICAL No active members: group g of stream held\n Cause: Member "ann\\x1b\[2J" [[:print:]\n]*Next: [[:print:]]*`)
	}
	i.as("guest").sh("status").prints(`Nothing needs attention\. Checked 1 stream and 1 group\. Only an admin or a monitor .*`)
	i.as("watcher").sh("status --json").prints(`{[^\n]*"code":"no_active_members"[^\n]*}`)

	i.fill("lost", 7)
	i.Do("XADD", "lost", "MAXLEN", "1", "8", "n", "8")
	i.take("lost", "bob", 1, "8-0")
	i.Do("XACK", "lost", "g", "8-0")
	i.sh("status lost").prints(`\w+ [^\n]*(?i:lost unread)[^\n]*: group g of stream lost\n Cause: [^\n]*\b7\b.*`)
	i.sh("status lost missing").fails(`stream "lost" has no group "missing"`)
	i.sh("status -n 1").prints(`CRITICAL .*\n\nNot shown: 1 more finding,.*`)
	i.as("viewer").sh("groups").prints(`STREAM GROUP .*?\nheld g 3-0 0 3 .*\ns99 g 0-0 0 0 - 0 0 - no`)
	i.as("guest").sh("groups --json").prints(`{[^\n]*"stream":"quiet"[^\n]*}`)

	// A suggested command runs as it is printed, on the broker that was asked.
	i.sh("group pause quiet g").prints(`Now paused.*`)
	elsewhere := i.as("root").with("WEIR_URL=http://127.0.0.1:0", "WEIR_USER=nobody")
	_, suggested, _ := strings.Cut(elsewhere.sh("status quiet --user root --url "+i.addr("admin")).out, "Run:    weir ")
	elsewhere.sh(strings.TrimSpace(suggested)).prints(`Now running.*`)
}

func TestStatusOfAClusterThatLosesNodes(t *testing.T) {
	t.Parallel()
	s := newShell(t).as("watcher")
	c := clustertest.Start(t, clustertest.Options{Binary: s.binary(), Adapters: []string{"admin"}, YAML: operators, Direct: true})
	first := c.Leader()
	first.Kill()
	second := c.Leader()
	s = s.with("WEIR_URL=http://" + c.Others(first, second)[0].Addr("admin"))
	s.sh("status").prints(`WARNING [^\n]*: node ` + first.Name + `\n Cause: [^\n]*last known position.*\nINFO [^\n]*: node ` + second.Name + `\n.* When: \d+-.*`)
	second.Kill()
	s.sh("status").prints(`CRITICAL No leader: .*`)
}
