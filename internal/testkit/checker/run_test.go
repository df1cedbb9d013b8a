package checker

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// runRounds checks a broker that has no faults, with every kind of command.
func runRounds(t *testing.T, nextAddr func() string) {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	c := New(Options{Seed: seed})
	for range 3 {
		must(t, c.Run(t.Context(), nextAddr(), Load{Requests: 600}))
		for _, kind := range usualMix {
			if c.Count(0, kind, Acknowledged) == 0 || c.Count(0, kind, Unknown)+c.Count(0, kind, Refused) > 0 {
				t.Errorf("%s was not sent, or not always acknowledged", kind)
			}
		}
		must(t, c.Verify(nextAddr()))
	}
}

func TestWeirPassesAcrossRestarts(t *testing.T) {
	b := adaptertest.Start(t, brokerYAML, resp.Type)
	runRounds(t, func() string {
		b.Restart()
		return b.Addr()
	})
}

// The checker's idea of the commands must not be Weir's alone.
func TestRedisPasses(t *testing.T) {
	addr := testserver.Redis(t)
	runRounds(t, func() string { return addr })
}

func TestUnansweredRequestsAreUnknown(t *testing.T) {
	b := adaptertest.Start(t, `{limits: {min_free_disk: 0B}, adapters: [{type: resp, listen: "127.0.0.1:0"}]}`, resp.Type)
	c, appends := New(Options{}), Load{Clients: 1, Requests: 1, Mix: []Kind{Append}}
	must(t, c.Run(t.Context(), b.Addr(), appends))
	since, hold, ended := c.Now(), b.HoldSync(), make(chan error)
	go func() { ended <- c.Run(t.Context(), b.Addr(), appends) }()
	testserver.Eventually(t, "the request", func() bool { return c.Count(since, Append, Unknown) > 0 })
	fork := c.Fork()
	hold.Release()
	must(t, <-ended)
	if c.Count(since, Append, Unknown) > 0 || fork.Count(since, Append, Acknowledged) > 0 {
		t.Error("the reply must reach the checker and not its fork")
	}
	must(t, fork.Verify(b.Addr()))
	must(t, c.Verify(b.Addr()))
}

func TestDeadBrokerIsNoViolation(t *testing.T) {
	b := adaptertest.Start(t, brokerYAML, resp.Type)
	c, addr := New(Options{}), b.Addr()
	must(t, c.Run(t.Context(), addr, Load{Requests: 50}))
	must(t, b.Close())
	for _, err := range []error{c.Run(t.Context(), addr, Load{}), c.Verify(addr)} {
		if err == nil || errors.As(err, new(Violations)) {
			t.Errorf("got %v, want a failed connection", err)
		}
	}
	b.Restart()
	must(t, c.Verify(b.Addr()))
}
