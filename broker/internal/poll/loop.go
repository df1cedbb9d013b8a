package poll

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// longestDeferral is how long a busy loop puts off its idle tasks.
	longestDeferral = 250 * time.Microsecond
	// watchEvery is the time between checks on a loop. A task that is running at two in a row is detached.
	watchEvery = 4 * time.Millisecond
	// A crowd of tasks goes to the backlog, so that a request that comes meanwhile does not wait for them all. The
	// backlog takes the Urgent tasks beyond mostUrgent, and the Normal ones that a round has not reached after
	// longestPart. It gets that much time in each round too.
	mostUrgent  = 256
	longestPart = 2 * time.Millisecond
)

// Priority says when a scheduled Task runs.
type Priority uint8

const (
	// Normal tasks run in rounds. The loop polls its sockets between rounds.
	Normal Priority = iota
	// Urgent tasks run between any two others.
	Urgent
	// Idle tasks run once a poll has found nothing else to do, or after 250 µs.
	Idle
)

// Task is a function that a loop runs whenever it has been woken. It never runs twice at once. Its methods may be
// called on any goroutine, and do not block.
type Task struct {
	loop     *loop
	priority Priority
	run      func()

	woken, running bool // guarded by loop.mu
}

// Wake makes the Task run, or run again if it is running.
func (t *Task) Wake() {
	l := t.loop
	l.mu.Lock()
	defer l.mu.Unlock()
	if !t.woken {
		if t.woken = true; !t.running {
			l.enqueue(t)
		}
	}
}

// Detach lets the loop go on without waiting for the Task to return. It does nothing unless the loop is running it.
func (t *Task) Detach() {
	l := t.loop
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == t {
		l.detach()
	}
}

// loop runs the tasks of some sockets. It ends when it has neither sockets nor tasks.
type loop struct {
	poller *poller

	mu       sync.Mutex // guards the fields below
	sockets  map[int]*Socket
	queues   [Idle + 1]queue // by Priority
	backlog  queue
	idleFrom time.Time // when the first of the Idle tasks was woken
	round    int       // how many Normal tasks are left in this round
	urgent   int       // how many Urgent tasks go before the next Normal one; -1 if they have yet to be counted
	deferred int       // how many Idle tasks are left in this round
	part     *queue    // the one that this round is working on, or nil
	partFrom time.Time // since when
	current  *Task     // the one that the loop's goroutine is running, or nil
	sleeping bool
	ended    bool

	started, watched uint64 // how many tasks have started: until now, and until the latest check
	watching         bool
	checked          bool // since the latest poll
	watchdog         *time.Timer
}

// enqueue is called with l.mu held.
func (l *loop) enqueue(t *Task) {
	if l.ended {
		go l.runAlone(t)
		return
	}
	if t.priority == Idle && l.queues[Idle].len() == 0 {
		l.idleFrom = time.Now()
	}
	if t.priority == Urgent && l.queues[Urgent].len() >= mostUrgent {
		l.backlog.push(t)
	} else {
		l.queues[t.priority].push(t)
	}
	l.interrupt()
}

func (l *loop) interrupt() {
	if l.sleeping {
		l.sleeping = false
		l.poller.interrupt()
	}
}

func (l *loop) detach() {
	l.current = nil
	go l.run()
}

// run is the loop's goroutine, until a task detaches and takes it along.
func (l *loop) run() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for t := l.next(); t != nil; t = l.next() {
		l.current = t
		l.started++
		if !l.watching {
			l.watching = true
			l.watchdog.Reset(watchEvery)
		}
		if l.runTask(t); l.current != t {
			return
		}
		l.current = nil
	}
	l.ended = true
	l.watchdog.Stop()
	l.poller.close()
}

// runAlone runs a task of a loop that has ended.
func (l *loop) runAlone(t *Task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runTask(t)
}

// runTask releases l.mu while t runs.
func (l *loop) runTask(t *Task) {
	t.woken, t.running = false, true
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		if t.running = false; t.woken {
			l.enqueue(t)
		}
	}()
	t.run()
}

// next waits for a task, or returns nil if the loop is to end. The caller holds l.mu.
func (l *loop) next() *Task {
	normal, urgent, idle := &l.queues[Normal], &l.queues[Urgent], &l.queues[Idle]
	for {
		if l.urgent < 0 {
			l.urgent = urgent.len()
		}
		if l.urgent--; l.urgent >= 0 {
			return urgent.pop()
		} else if t := l.nextInRound(); t != nil {
			return t
		}
		waiting := normal.len()+urgent.len()+idle.len()+l.backlog.len() > 0
		if !waiting && len(l.sockets) == 0 {
			return nil
		}
		l.poll(!waiting)
		l.round, l.part = normal.len(), nil
		if idle.len() > 0 && (l.round == 0 || time.Since(l.idleFrom) > longestDeferral) {
			l.deferred = idle.len()
		}
	}
}

// nextInRound returns nil at the end of a round. A round runs the Normal tasks that were woken before it began, then
// the Idle ones if those are due, and then part of the backlog.
func (l *loop) nextInRound() *Task {
	normal := &l.queues[Normal]
	if l.round > 0 && l.hasTimeFor(normal) {
		l.round--
		return normal.pop()
	}
	for ; l.round > 0; l.round-- {
		l.backlog.push(normal.pop())
	}
	if l.deferred > 0 {
		l.deferred--
		return l.queues[Idle].pop()
	} else if l.backlog.len() > 0 && l.hasTimeFor(&l.backlog) {
		return l.backlog.pop()
	}
	return nil
}

// hasTimeFor reports whether this round may run another task of q. It may always run one.
func (l *loop) hasTimeFor(q *queue) bool {
	if l.part != q {
		l.part, l.partFrom = q, time.Now()
		return true
	}
	return time.Since(l.partFrom) <= longestPart
}

// poll tells the sockets that are ready. It releases l.mu meanwhile.
func (l *loop) poll(wait bool) {
	l.sleeping = wait
	checked := l.checked
	l.checked = false
	l.mu.Unlock()
	if checked {
		// Go takes the processor from a goroutine that has not yielded for 10 ms. Its monitor thread then
		// wakes every 20 µs for a while, which costs a tenth of the process's time.
		runtime.Gosched()
	}
	events := l.poller.poll(wait)
	l.mu.Lock()
	l.sleeping = false
	for i := range events {
		events[i].socket = l.sockets[events[i].fd]
	}
	l.mu.Unlock()
	for _, e := range events {
		if e.socket != nil {
			e.socket.notify(e)
		}
	}
	clear(events)
	l.mu.Lock()
}

// watch detaches a task that waits without having said so, as for a disk that has stalled.
func (l *loop) watch() {
	l.mu.Lock()
	defer l.mu.Unlock()
	stuck := l.started == l.watched
	l.watched, l.watching, l.checked = l.started, !stuck && !l.ended, true
	if l.watching {
		l.watchdog.Reset(watchEvery)
	} else if l.current != nil {
		l.detach()
	}
}

// queue is first in, first out.
type queue struct {
	tasks []*Task
	head  int
}

func (q *queue) len() int     { return len(q.tasks) - q.head }
func (q *queue) push(t *Task) { q.tasks = append(q.tasks, t) }

func (q *queue) pop() *Task {
	t := q.tasks[q.head]
	if q.head++; q.head >= q.len() {
		q.tasks, q.head = slices.Delete(q.tasks, 0, q.head), 0
	}
	return t
}
