package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// steady is how long a link must stay up for its backoff to start over.
const steady = 2 * time.Second

// Link is one of a bridge's connections to its remote.
type Link struct {
	// Name tells it from the others in the log.
	Name string
	// Run connects, calls up at most once when the link is ready, and works until
	// the connection or ctx ends. It returns why, with no secret in the error.
	Run func(ctx context.Context, up func()) error
}

// afterProgress marks the end of a connection that got work done, so that its link's
// backoff starts over however short it was.
type afterProgress struct{ error }

func (e afterProgress) Unwrap() error { return e.error }

// Keep runs each link again and again, with a Backoff, and returns once ctx and
// all of them have ended. It logs "bridge connected" whenever all are up.
func Keep(ctx context.Context, log *Log, links ...Link) {
	k := &keeper{log: log, down: len(links)}
	var running sync.WaitGroup
	for _, link := range links {
		running.Go(func() { k.keep(ctx, link) })
	}
	log.flushUntil(ctx)
	running.Wait()
}

type keeper struct {
	log  *Log
	down int // how many links are not up, guarded as the log's State is
}

// linkUp reports whether all links are up now.
func (k *keeper) linkUp() (all bool) {
	k.log.watched.change(func(s *State) {
		if k.down--; k.down == 0 {
			all, s.Connected, s.Since = true, true, time.Now()
		}
	})
	return all
}

func (k *keeper) linkFailed(wasUp bool, cause string) {
	k.log.watched.change(func(s *State) {
		if s.LastError = cause; wasUp {
			k.down++
		}
		if s.Connected {
			s.Connected, s.Since, s.Disconnects = false, time.Now(), s.Disconnects+1
		}
	})
}

func (k *keeper) keep(ctx context.Context, link Link) {
	var backoff Backoff
	var logged string // why the link last failed to come up
	var loggedAt time.Time
	for {
		var upAt time.Time
		err := link.Run(ctx, func() {
			if upAt = time.Now(); k.linkUp() {
				k.log.Info("bridge connected")
			}
		})
		if ctx.Err() != nil {
			return
		}
		cause := fmt.Sprint(err)
		switch k.linkFailed(!upAt.IsZero(), cause); {
		case !upAt.IsZero():
			k.log.Warn("bridge disconnected", "link", link.Name, "cause", cause)
			if logged = ""; time.Since(upAt) >= steady || errors.As(err, new(afterProgress)) {
				backoff = Backoff{}
			}
		case cause != logged || time.Since(loggedAt) >= reportEvery:
			k.log.Warn("bridge cannot connect, and keeps trying", "link", link.Name, "cause", cause)
			logged, loggedAt = cause, time.Now()
		}
		if !backoff.Wait(ctx) {
			return
		}
	}
}
