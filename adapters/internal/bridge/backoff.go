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

// Backoff spaces out attempts, by twice as much each time from 50 ms to 5 s. The
// zero value starts at the shortest wait.
type Backoff struct{ last time.Duration }

// Wait waits out the next interval, less a random part of up to half. It returns
// false if ctx has ended.
func (b *Backoff) Wait(ctx context.Context) bool {
	b.last = min(max(2*b.last, shortestWait), longestWait)
	select {
	case <-time.After(b.last - rand.N(b.last/2)):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
