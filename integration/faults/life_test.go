package faults

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/powerloss"
)

var errCrashed = errors.New("the machine has crashed")

// hook is called ahead of each step of a life, as [powerloss.Disk.Before] is.
type hook func(*life, step) error

// life is one broker's time on a machine, from its start to its crash or close.
type life struct {
	*machine
	// requests is how many the clients send before the broker is closed.
	requests int
	// unread leaves out the Verify that otherwise follows the start, so that unknown
	// requests stay unknown.
	unread bool
	// impatient closes the broker as soon as it says that it waits for room.
	impatient bool
	ending    ending
	before    hook

	// The disk's turn guards these while the broker runs.
	compactions compactions
	steps       int
	left        *powerloss.Disk // by a crash
	broken      error           // a promise, as a probe found
}

// ending is where a life crashes. With the zero value, it does not.
type ending struct {
	crash crash
	// site, if not empty, is the step to crash ahead of.
	site string
	// after is how many steps must have passed.
	after int
}

// live returns a broken promise, or why the broker would not start or stopped by
// itself. It leaves the machine ready for another life.
func (l *life) live() error {
	l.compactions.FS = l.disk
	l.disk.SetBefore(l.onOp)
	err := l.work()
	l.disk.SetBefore(nil)
	if l.left != nil {
		l.replaceDisk(l.left)
	}
	switch {
	case l.broken != nil:
		return l.broken
	case l.left != nil && !errors.As(err, new(checker.Violations)):
		return nil
	}
	return err
}

func (l *life) work() error {
	p, err := l.startOn(&l.compactions, l.impatient)
	if err != nil {
		return err
	}
	if !l.unread {
		err = l.history.Verify(p.addr)
	}
	if err == nil && l.requests > 0 {
		err = l.history.Run(l.t.Context(), p.addr, checker.Load{Requests: l.requests})
	}
	switch failure := p.Close(); {
	case errors.As(err, new(checker.Violations)):
	case failure != nil:
		return failure
	case p.waitedForRoom.Load():
		return syscall.ENOSPC // a checkpoint made room before the close, which therefore succeeded
	}
	return err
}

func (l *life) onOp(op powerloss.Op) error {
	if l.left != nil || l.broken != nil {
		return errCrashed
	}
	s := stepOf(op)
	if s.phase == checkpointing && l.compactions.includes(s) {
		s.phase = compacting
	}
	if l.steps++; l.ending.crash != "" && l.steps > l.ending.after && (l.ending.site == "" || l.ending.site == s.site) {
		l.left = l.after(l.ending.crash)
		return errCrashed
	}
	if l.before == nil {
		return nil
	}
	return l.before(l, s)
}

// probeAt is probe for a hook. A broken promise ends the life.
func (l *life) probeAt(s step, crashes ...crash) {
	if err := l.probe(crashes...); err != nil && l.broken == nil {
		l.broken = fmt.Errorf("ahead of %s: %w", s, err)
	}
}
