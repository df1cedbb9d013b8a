package bridge

import (
	"context"
	"math/rand/v2"
	"time"
)

const (
	shortestWait = 50 * time.Millisecond
	longestWait  = 5 * time.Second
)

// Backoff spaces out attempts. Its interval doubles from 50 ms to 5 s. The zero value is ready to use.
type Backoff struct{ last time.Duration }

// Wait sleeps for the next interval, less a random part of up to half. It returns false if ctx has ended.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, shortestWait), longestWait)
	sleep(ctx, b.last-rand.N(b.last/2))
	return ctx.Err() == nil
}

// sleep returns early if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// every calls fn once in each period, until ctx ends.
func every(ctx context.Context, period time.Duration, fn func()) {
	for tick := time.Tick(period); ; {
		select {
		case <-tick:
			fn()
		case <-ctx.Done():
			return
		}
	}
}

// Signal wakes the goroutine that waits on a channel with a capacity of one. It never blocks.
func Signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
