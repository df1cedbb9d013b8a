package budget

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	// checkEvery is the time between looks for clients to drop, while the Budget is exhausted.
	checkEvery = 20 * time.Millisecond
	// stallTime is the Wait at which a client has stalled.
	stallTime = time.Second
	// lateTime is how long a subscriber that does read may take to catch up with its live messages.
	lateTime = 5 * time.Second
	// leastBehind is the memory below which a client is never dropped.
	leastBehind = 2 * FreeInput
)

// ErrDropped is what a client is told when it has been dropped.
var ErrDropped = errors.New("the broker has reached max_client_memory, and this client was the furthest behind")

// candidate is a client that may be dropped.
type candidate struct {
	*Account
	bytes   int // that it is behind
	fault   string
	canTell bool
}

func (b *Budget) check() {
	b.mu.Lock()
	victims := b.choose(time.Now())
	for _, v := range victims {
		v.dropped = true
	}
	b.dropped += int64(len(victims))
	b.checking = false
	b.unlock()
	for _, v := range victims {
		v.drop(fmt.Sprintf("max_client_memory is reached, and it is the furthest behind: it %s, with %d KiB waiting", v.fault, v.bytes>>10), v.canTell)
	}
}

// choose returns the clients to drop, the furthest behind first. It also sets b.excused.
func (b *Budget) choose(now time.Time) []candidate {
	var stalled, late []candidate
	var total, leaving, large int
	for a := range b.holders {
		c := candidate{Account: a, bytes: a.behind()}
		if total += c.bytes; c.bytes >= leastBehind {
			large++
		}
		switch writing := a.Writing.length(now); {
		case a.dropped:
			leaving += c.bytes
		case c.bytes < leastBehind:
		case writing >= stallTime:
			c.fault = "has stopped reading"
			stalled = append(stalled, c)
		case a.Reading.length(now) >= stallTime:
			c.fault, c.canTell = "has stopped in the middle of a request", c.bytes == a.input
			stalled = append(stalled, c)
		case writing > 0 && a.queued.Live && now.Sub(a.liveSince) >= lateTime:
			c.fault = "reads more slowly than its messages are published"
			late = append(late, c)
		}
	}
	used := b.output + b.input
	if b.excused = 0; large <= 1 && len(b.queue) == 0 {
		if used > b.limit {
			b.excused = used - b.limit/2
		}
		return nil
	}
	wanted := used
	for _, a := range b.queue {
		wanted += a.wanted - a.input
	}
	if wanted <= b.limit || used == 0 {
		return nil
	}
	// Clients share memory, so a drop frees less than the client is behind. scale converts memory to the latter.
	scale := func(memory int) int { return int(float64(memory) * float64(total) / float64(used)) }
	excess := scale(wanted-b.limit*7/8) - leaving
	// Clients that hold little together are not the cause, and stay.
	if victims := furthest(stalled, excess, scale(b.limit/8)); len(victims) > 0 || !b.Tight() {
		return append(victims, b.stalledOverdrawer(stalled[len(victims):])...)
	}
	return furthest(late, excess, scale(b.limit/2))
}

// furthest sorts the candidates, and returns the first that make up excess bytes. It stops when the rest have no
// more than spared bytes together.
func furthest(candidates []candidate, excess, spared int) []candidate {
	slices.SortFunc(candidates, func(x, y candidate) int { return cmp.Compare(y.bytes, x.bytes) })
	rest, n := 0, 0
	for _, c := range candidates {
		rest += c.bytes
	}
	for ; n < len(candidates) && excess > 0 && rest > spared; n++ {
		excess -= candidates[n].bytes
		rest -= candidates[n].bytes
	}
	return candidates[:n:n]
}

// stalledOverdrawer returns the candidate that holds up the queue for input, if there is one.
func (b *Budget) stalledOverdrawer(stalled []candidate) []candidate {
	i := slices.IndexFunc(stalled, func(c candidate) bool { return c.Account == b.overdrawn })
	if i < 0 || len(b.queue) == 0 {
		return nil
	}
	return stalled[i : i+1]
}
