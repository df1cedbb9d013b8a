package shard

import (
	"testing"
	"time"

	"github.com/weirmq/weir/broker/internal/access"
)

type detachFunc func()

func (f detachFunc) Detach() { f() }

func TestALoopDoesNotWaitForALongJob(t *testing.T) {
	s, err := Open(t.Context(), testOptions(t))
	must(t, err)
	defer s.Close()
	for name, yield := range map[string]func(*Tx){
		"Unlocked": func(tx *Tx) { tx.Unlocked(nil) },
		"ShouldYield": func(tx *Tx) {
			for !tx.ShouldYield() {
				tx.Step()
			}
		},
	} {
		s.yieldedAt.Store(0)
		_, err := s.submit(yield)
		must(t, err)
		if s.yieldedAt.Load() == 0 {
			t.Errorf("%s does not mark a long job", name)
		}
	}

	// The job goes on yielding, and holds the lock whenever the task asks for it.
	detached, ran := make(chan struct{}), make(chan error)
	for done, giveUp := false, time.Now().Add(time.Minute); !done; {
		_, err = s.submit(func(*Tx) {
			s.yield()
			go func() { ran <- s.SubmitFromLoop(access.Actor{}, detachFunc(func() { close(detached) }), func(*Tx) {}) }()
			select {
			case <-detached:
			case <-time.After(longJobGap): // the goroutine has started too late
			}
		})
		must(t, err)
		must(t, <-ran)
		select {
		case <-detached:
			done = true
		default:
			if time.Now().After(giveUp) {
				t.Fatal("the task waits on its loop")
			}
		}
	}
}
