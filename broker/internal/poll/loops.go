package poll

import (
	"runtime"
	"sync"
	"time"
)

// mostLoops is enough to keep one shard busy.
const mostLoops = 8

// Loops has one loop for every two cores. The other cores are for the committer, checkpoints and detached tasks.
// A loop exists only while it has sockets, so Loops needs no closing. The zero value is ready to use.
type Loops struct {
	mu    sync.Mutex // guards the fields below
	loops [mostLoops]*loop
	added int
}

// add gives a socket with the descriptor fd to the next loop in turn.
func (ls *Loops) add(s *Socket, fd int) (*loop, error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.added++
	slot := &ls.loops[ls.added%min(max(min(runtime.GOMAXPROCS(0), runtime.NumCPU())/2, 1), mostLoops)]
	if l := *slot; l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		if !l.ended {
			return l, l.add(s, fd)
		}
	}
	p, err := newPoller()
	if err != nil {
		return nil, err
	}
	l := &loop{poller: p, sockets: map[int]*Socket{}}
	l.watchdog = time.AfterFunc(time.Hour, l.watch)
	*slot, err = l, l.add(s, fd)
	go l.run()
	return l, err
}

// add is called with l.mu held.
func (l *loop) add(s *Socket, fd int) error {
	err := l.poller.add(fd)
	if err == nil {
		l.sockets[fd] = s
	}
	return err
}

// remove must come before fd is closed.
func (l *loop) remove(fd int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.poller.remove(fd)
	if delete(l.sockets, fd); len(l.sockets) == 0 {
		l.interrupt()
	}
}
