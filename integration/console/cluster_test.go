package console

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestAFollowerShowsRolesAndLag(t *testing.T) {
	t.Parallel()
	binary := testserver.Weir(t)
	c := clustertest.Start(t, clustertest.Options{Binary: binary, Adapters: []string{"admin"}, Direct: true})
	leader := c.Leader()
	viewed, lost := c.Others(leader)[0], c.Others(leader)[1]
	b := openTabAt(t, viewed.Addr("admin"))
	b.load("")
	b.press("Cluster")
	b.sees("Leader " + leader.Name + " since")
	b.sees(leader.Name+" leader "+leader.Peer+" ~ 0 0 ms Reachable", lost.Name+" follower "+lost.Peer+" ~ 0 0 ms Reachable")

	lost.Kill()
	leader.Dial().Expect("XADD orders 1-0 f v", `"1-0"`)
	b.sees(lost.Name+" follower "+lost.Peer+" last known ~ 1 ~ ~ Unreachable last seen",
		"The leader reaches 2 of the 3 nodes that vote. The loss of one more")
	b.press("Status")
	b.press(lost.Name)
	b.sees("Peer port")
	b.picture("cluster")

	leader.Kill()
	b.sees("Critical No leader Node " + viewed.Name + " knows of no leader")
	b.load("streams/orders")
	b.sees("Unavailable: this node knows of no leader")
	b.do(chromedp.Reload())
	b.press("Cluster")
	b.sees(viewed.Name + " follower " + viewed.Peer + " ~ – – Reachable")
}
