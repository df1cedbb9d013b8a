package script

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

// What a script's values count as, in bytes. A string counts as its length.
const (
	tableCost   = 256
	itemCost    = 64 // with the room that a growing array leaves behind
	fieldCost   = 384
	closureCost = 64 // and as much for each variable that it captures
	threadCost  = 1 << 20
)

// tick is how often a running script reads the clock.
const tick = 2 * time.Millisecond

// meter counts what the running script has used.
type meter struct {
	// due says that the clock must be read. timer sets it. Counting instructions would not do, because one instruction
	// can compare or hash megabytes.
	due   atomic.Bool
	timer *time.Timer

	now       func() time.Time
	cpuTime   func() time.Duration
	checked   time.Time
	cpuUsed   time.Duration // when cpuTime was last called
	elapsed   time.Duration
	allocated int
	stopped   error // why the script must not go on
}

// halt is the panic value that unwinds a stopped script.
type halt struct{}

// stop ends the script. Nothing in the script can catch that.
func (m *Machine) stop(format string, args ...any) {
	if m.stopped == nil {
		m.stopped = fmt.Errorf(format, args...)
	}
	panic(halt{})
}

// checkTime stops the script if its time is up. It is cheap enough for an inner loop.
func (m *Machine) checkTime() {
	if m.due.Load() {
		m.checkClock()
	}
}

func (m *Machine) checkClock() {
	m.due.Store(false)
	m.timer.Reset(tick)
	if m.readClock(true); m.elapsed > m.timeLimit() {
		m.stop("it ran for more than %v", m.timeLimit())
	}
}

// waitDiscount is how many times less it counts if the process waits, for the disk or for a CPU, than if it runs.
const waitDiscount = 10

// readClock counts the time since the last reading, but at most a quarter of the limit. With that and waitDiscount,
// neither a busy machine, a pause of the whole process nor a slow disk stops a short script. The CPU time takes a
// system call, so after a short gap it is read only if onTick is set.
func (m *Machine) readClock(onTick bool) {
	now := m.now()
	gap := now.Sub(m.checked)
	if onTick || gap > tick {
		used := m.cpuTime()
		gap, m.cpuUsed = min(gap, max(used-m.cpuUsed, gap/waitDiscount)), used
	}
	m.elapsed, m.checked = m.elapsed+min(gap, m.timeLimit()/4), now
}

// timeLimit is short while stopping the script does no harm.
func (m *Machine) timeLimit() time.Duration {
	if m.effect == NoChange {
		return m.job.Limits.Time / 10
	}
	return m.job.Limits.Time
}

// allocate counts memory that is about to be taken, or stops the script. Garbage is never subtracted.
func (m *Machine) allocate(bytes int) {
	if bytes > m.room() {
		m.stop("it allocated more than %d MiB", m.job.Limits.Memory>>20)
	}
	m.allocated += bytes
	m.checkTime()
}

func (m *Machine) room() int { return m.job.Limits.Memory - m.allocated }

// hook is the context of every thread. The virtual machine calls Done before each instruction.
type hook struct {
	context.Context
	m *Machine
}

func (h *hook) Done() <-chan struct{} {
	h.m.checkTime()
	return nil
}

// builder makes a string, and counts its memory.
type builder struct {
	m    *Machine
	text strings.Builder
}

func (b *builder) add(s string) {
	if len(s) > b.text.Cap()-b.text.Len() {
		more := max(len(s), 32)
		b.m.allocate(2*b.text.Cap() + more)
		b.text.Grow(more)
	}
	b.m.checkTime()
	b.text.WriteString(s)
}

func (b *builder) String() string { return b.text.String() }
