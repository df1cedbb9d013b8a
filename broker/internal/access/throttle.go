package access

import (
	"context"
	"errors"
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
	repeats bool
}

// attempts queues the logins of one address as one user. They are tried one at a time.
type attempts struct {
	turn    chan struct{}
	waiting int
	clearAt time.Time // when its failures no longer count
	wrong   guess     // the latest that was checked and refused; guarded by turn
}

// attempt waits for the address's turn at the target, and returns the result of try, or ErrLoginsBusy if ctx ends
// first. Any error of try counts as a failure.
//
// A repeat of the latest wrong guess is refused without try, at the same rate but in a queue of its own. So devices
// that still have an old password cost no hashing, and do not hold up those that have the same name and the new one.
func (t *throttle) attempt(ctx context.Context, from netip.Addr, target string, g guess, try func() error) error {
	repeated := false
	err := t.inTurn(ctx, source{networkOf(from), target, false}, func(l *attempts) (err error) {
		if repeated = l.wrong == g; !repeated {
			if err = l.slowly(ctx, t, try); errors.Is(err, ErrBadLogin) {
				l.wrong = g
			}
		}
		return err
	})
	if !repeated {
		return err
	}
	return t.inTurn(ctx, source{networkOf(from), target, true}, func(l *attempts) error {
		return l.slowly(ctx, t, func() error { return ErrBadLogin })
	})
}

func (t *throttle) inTurn(ctx context.Context, key source, fn func(*attempts) error) error {
	l := t.join(key)
	defer t.change(func() { l.waiting-- })
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		return fn(l)
	case <-ctx.Done():
		return ErrLoginsBusy
	}
}

// slowly calls try once the earlier failures allow it. The caller has the turn.
func (l *attempts) slowly(ctx context.Context, t *throttle, try func() error) error {
	if wait := max(time.Until(l.clearAt), 0) - (failureBurst-1)*failureInterval; wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ErrLoginsBusy
		}
	}
	err := try()
	if err != nil {
		t.change(func() { l.clearAt = time.Now().Add(max(time.Until(l.clearAt), 0) + failureInterval) })
	}
	return err
}

func (t *throttle) change(fn func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fn()
}

func networkOf(from netip.Addr) netip.Prefix {
	from = from.Unmap().WithZone("")
	network, _ := from.Prefix(min(from.BitLen(), 64)) // one IPv6 host has that much to itself
	return network
}

func (t *throttle) join(key source) *attempts {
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
