package clusterclients

import (
	"testing"

	"github.com/weirmq/weir/internal/testkit/clustertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestWaitCountsTheFollowersThatHaveTheWrites(t *testing.T) {
	c := clustertest.New(t, clustertest.Options{Binary: testserver.Weir(t)})
	c.StartAll()
	leader := c.Leader()
	followers := c.Others(leader)
	r := followers[0].Dial()
	r.Expect("XADD s 1-0 f v", `"1-0"`)
	r.Expect("WAIT 1 1", ":1") // the commit proves it, however short the time
	r.Expect("WAIT 2 0", ":2")
	r.Expect("WAIT 1 0", ":1")
	r.Expect("WAIT 0 0", ":2")
	r.Expect("WAIT 9 0", ":2")
	r.Expect("WAITAOF 1 2 0", "[:1 :2]")
	r.Expect("MULTI", "+OK")
	r.Expect("WAIT 2 0", "+QUEUED")
	r.Expect("EXEC", "[:0]")

	c.Isolate(followers[1])
	r.Expect("XADD s 2-0 f v", `"2-0"`)
	r.Expect("WAIT 2 20", ":1")
	r.Expect("WAITAOF 0 2 20", "[:1 :1]")
	c.Mend()
	r.Expect("WAIT 2 0", ":2")
}
