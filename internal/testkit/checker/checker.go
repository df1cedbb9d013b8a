// Package checker tells whether a broker has kept its promises through faults.
//
// [Checker.Run] sends a seeded workload in which every entry has a unique value,
// and records each request as acknowledged, refused or unknown. [Checker.Verify]
// reads the whole state and holds it against that history. Both need only a RESP
// address, which may differ from call to call, so one Checker follows a broker
// through any number of restarts. A [Timeline] checks that replies are linearizable,
// and a [Ledger] that no accepted message has gone without a reason. It is for tests, and may import any package.
package checker

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/network"
)

// Options configures a Checker.
type Options struct {
	// Seed decides the clients' choices. How they interleave is up to the scheduler.
	Seed uint64
	// Refusals are parts of the error replies that the broker may give. Any other
	// error reply is a violation.
	Refusals []string
	// Patience is how long a reply may take before its request counts as unknown.
	// Zero means a minute.
	Patience time.Duration
	// Network carries the connections. Nil means the operating system's.
	Network network.Network
}

func (o Options) filled() Options {
	o.Patience = cmp.Or(o.Patience, time.Minute)
	if o.Network == nil {
		o.Network = network.OS{}
	}
	return o
}

// refuses reports whether an error reply is among the Refusals.
func (o Options) refuses(text string) bool {
	return slices.ContainsFunc(o.Refusals, func(part string) bool { return strings.Contains(text, part) })
}

// Busy streams get most of the work, and have groups. Each of the others is
// written to so seldom that its entries outlive those stored beside them.
const (
	busyStreams = 3
	allStreams  = 40
)

var groupNames = []string{"g0", "g1"}

func streamName(n int) string { return "checker:" + strconv.Itoa(n) }

// Checker is a history of requests. It is safe for concurrent use, except that
// nothing may send requests during Verify. The broker's streams named
// "checker:N" are its alone.
type Checker struct {
	opts Options

	mu       sync.Mutex
	created  bool      // the broker has said that the groups exist
	verified state     // what Verify last read; it is never changed, only replaced
	requests []request // since then, in the order of sending
	now      Mark
	clients  int // how many there have been
	values   int // likewise
	known    knowledge
}

// New returns a Checker for a broker that has none of its streams.
func New(opts Options) *Checker {
	return &Checker{opts: opts.filled(), known: knowledgeOf(state{})}
}

// Fork returns a Checker of its own with the history so far, in which requests
// that are under way stay unknown. It is for checking a copy of the broker's data
// while the original goes on.
func (c *Checker) Fork() *Checker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &Checker{
		opts: c.opts, created: c.created, verified: c.verified, requests: slices.Clone(c.requests),
		now: c.now, clients: c.clients, values: c.values, known: knowledgeOf(c.verified),
	}
}

// newClient returns a client with a number that no other has had.
func (c *Checker) newClient() *client {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clients++
	return &client{Checker: c, number: c.clients, random: rand.New(rand.NewPCG(c.opts.Seed, uint64(c.clients)))}
}
