package bridge

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// stableAfter is how long a link must stay up for its backoff to start over.
const stableAfter = 2 * time.Second

// Link is one of a bridge's connections to its remote.
type Link struct {
	// Name identifies the link in the log.
	Name string
	// Run connects, and works until the connection or ctx ends. It calls up at most once, when the link is ready. It
	// returns why it has ended, with no secret in the error.
	Run func(ctx context.Context, up func()) error
}

// afterProgress wraps the error of a connection that got work done. The link's backoff then starts over, however short
// the connection was.
type afterProgress struct{ error }

func (e afterProgress) Unwrap() error { return e.error }

// Maintain runs each link again and again, with a Backoff. It returns once ctx and all links have ended. It logs
// "bridge connected" whenever all links are up.
func Maintain(ctx context.Context, log *Log, links ...Link) {
	sv := &supervisor{log: log, down: len(links)}
	var running sync.WaitGroup
	for _, link := range links {
		running.Go(func() { sv.reconnect(ctx, link) })
	}
	every(ctx, reportEvery, log.Flush)
	running.Wait()
}

type supervisor struct {
	log  *Log
	down int // how many links are not up; guarded by log.status.mu
}

// linkUp reports whether all links are up now.
func (sv *supervisor) linkUp() (all bool) {
	sv.log.status.update(func(s *State) {
		sv.down--
		if sv.down == 0 {
			all, s.Connected, s.Since = true, true, time.Now()
		}
	})
	return all
}

func (sv *supervisor) linkFailed(wasUp bool, cause string) {
	sv.log.status.update(func(s *State) {
		s.LastError = cause
		if wasUp {
			sv.down++
		}
		if s.Connected {
			s.Connected, s.Since, s.Disconnects = false, time.Now(), s.Disconnects+1
		}
	})
}

func (sv *supervisor) reconnect(ctx context.Context, link Link) {
	var backoff Backoff
	var logged string // why the link last failed to come up
	var loggedAt time.Time
	for {
		var upAt time.Time
		err := link.Run(ctx, func() {
			upAt = time.Now()
			if sv.linkUp() {
				sv.log.Info("bridge connected")
			}
		})
		if ctx.Err() != nil {
			return
		}
		cause := fmt.Sprint(err)
		sv.linkFailed(!upAt.IsZero(), cause)
		switch {
		case !upAt.IsZero():
			sv.log.Warn("bridge disconnected", "link", link.Name, "cause", cause)
			logged = ""
			if time.Since(upAt) >= stableAfter || errors.As(err, new(afterProgress)) {
				backoff = Backoff{}
			}
		case cause != logged || time.Since(loggedAt) >= reportEvery:
			sv.log.Warn("bridge cannot connect, and keeps trying", "link", link.Name, "cause", cause)
			logged, loggedAt = cause, time.Now()
		}
		if !backoff.Wait(ctx) {
			return
		}
	}
}
