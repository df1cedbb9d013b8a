package access

import (
	"context"
	"maps"
	"net/netip"
	"sync"
	"time"
)

// An address may fail at a target failureBurst times at once, and after that once in each failureInterval.
const (
	failureBurst    = 10
	failureInterval = 200 * time.Millisecond

	// leastSweep is the number of addresses above which those without recent failures are forgotten.
	leastSweep = 1024
)

// throttle slows those who guess passwords. Its zero value is ready to use, and it is safe for concurrent use.
type throttle struct {
	mu       sync.Mutex // guards the fields below, and those of each queue
	bySource map[source]*attempts
	sweepAt  int
}

type source struct {
	network netip.Prefix
	target  string
}

// attempts queues the logins of one address as one user. They are tried one at a time.
type attempts struct {
	turn    chan struct{}
	waiting int
	clearAt time.Time // when its failures no longer count
}

// attempt waits for the address's turn at the target, and returns the result of try. A false counts as a failure.
func (t *throttle) attempt(ctx context.Context, from netip.Addr, target string, try func() bool) (ok bool, _ error) {
	l := t.join(from, target)
	defer t.change(func() { l.waiting-- })
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	if wait := max(time.Until(l.clearAt), 0) - (failureBurst-1)*failureInterval; wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
	if ok = try(); !ok {
		t.change(func() { l.clearAt = time.Now().Add(max(time.Until(l.clearAt), 0) + failureInterval) })
	}
	return ok, nil
}

func (t *throttle) change(fn func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fn()
}

func (t *throttle) join(from netip.Addr, target string) *attempts {
	from = from.Unmap().WithZone("")
	network, _ := from.Prefix(min(from.BitLen(), 64)) // one IPv6 host has that much to itself
	key := source{network, target}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.bySource == nil {
		t.bySource = map[source]*attempts{}
	} else if len(t.bySource) >= max(t.sweepAt, leastSweep) {
		maps.DeleteFunc(t.bySource, func(_ source, l *attempts) bool { return l.waiting == 0 && time.Now().After(l.clearAt) })
		t.sweepAt = 2 * len(t.bySource)
	}
	if t.bySource[key] == nil {
		t.bySource[key] = &attempts{turn: make(chan struct{}, 1)}
	}
	t.bySource[key].waiting++
	return t.bySource[key]
}
