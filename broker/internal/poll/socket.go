package poll

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Socket is a TCP connection that can move from Go's poller to a loop. It is a net.Conn throughout.
type Socket struct {
	tcp *net.TCPConn // closed by the move

	// Reader and Writer are set by Move.
	Reader, Writer *Task
	loop           atomic.Pointer[loop] // nil until then

	// A loop hears only of changes, so a Socket remembers whether a read may find something.
	readable atomic.Bool
	// untilEmpty is set once a short read no longer proves that nothing is left: after the client's FIN, an error or
	// urgent data.
	untilEmpty    atomic.Bool
	input, output chan struct{} // signal that a read or a write may get further
	// ReadsWait makes Read wait for input again, instead of returning ErrWouldBlock. It belongs to whoever reads.
	ReadsWait bool

	mu                          sync.Mutex // guards the fields below, and is held during system calls on fd
	fd                          int
	closed, timedOut            bool
	awaited                     bool // the latest read found no input
	readDeadline, writeDeadline time.Time
	readTimer                   *time.Timer
}

// event says what a poll has found for one descriptor.
type event struct {
	fd                            int
	socket                        *Socket
	readable, writable, exception bool
}

// NewSocket takes over a connection.
func NewSocket(tcp *net.TCPConn) *Socket { return &Socket{tcp: tcp} }

// Move gives the Socket to a loop, and reports whether it could. No Read or Write may be under way.
//
// From then on the loop runs read whenever a Read may have something to return, and Read does not wait. write runs
// when Writer is woken. A Write that finds the socket full detaches Writer, and waits. Neither runs before Start.
func (s *Socket) Move(loops *Loops, read, write func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	fd, err := duplicate(s.tcp)
	if err != nil {
		return false
	}
	s.input, s.output = make(chan struct{}, 1), make(chan struct{}, 1)
	l, err := loops.add(s, fd)
	if err != nil {
		closeFD(fd)
		return false
	}
	_ = s.tcp.Close() // otherwise Go's poller would wake a thread for every packet
	s.fd = fd
	s.Reader, s.Writer = &Task{loop: l, run: read, running: true}, &Task{loop: l, run: write, priority: Urgent, running: true}
	s.loop.Store(l)
	s.armReadTimer()
	return true
}

// Start runs Reader and Writer for the first time.
func (s *Socket) Start() {
	l := s.loop.Load()
	s.readable.Store(true)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range []*Task{s.Reader, s.Writer} {
		t.woken, t.running = true, false
		l.enqueue(t)
	}
}

// NewTask returns another Task on the loop of a Socket that has moved.
func (s *Socket) NewTask(priority Priority, run func()) *Task {
	return &Task{loop: s.loop.Load(), priority: priority, run: run}
}

// Moved reports whether Move has succeeded.
func (s *Socket) Moved() bool { return s.loop.Load() != nil }

// Readable reports whether a Read would ask the operating system.
func (s *Socket) Readable() bool { return s.readable.Load() }

func (s *Socket) notify(e event) {
	if e.exception {
		s.untilEmpty.Store(true)
	}
	if e.writable {
		signal(s.output)
	}
	if e.readable && s.Moved() { // otherwise Start is yet to come
		s.readable.Store(true)
		s.wakeReader()
	}
}

func (s *Socket) wakeReader() {
	signal(s.input)
	s.Reader.Wake()
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Socket) Read(p []byte) (int, error) {
	if !s.Moved() {
		return s.tcp.Read(p)
	}
	for {
		if n, err := s.readOnce(p); err != ErrWouldBlock || !s.ReadsWait { //nolint:errorlint // it is never wrapped
			return n, err
		}
		<-s.input
	}
}

// readOnce looks for input a last time before a wait times out. The input may have come in time, while the loop was busy.
func (s *Socket) readOnce(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() { s.awaited = err == ErrWouldBlock }() //nolint:errorlint // likewise
	switch {
	case s.closed:
		return 0, net.ErrClosed
	case s.timedOut && !s.awaited:
		return 0, os.ErrDeadlineExceeded
	case len(p) == 0:
		return 0, nil
	case !s.readable.Swap(false) && !s.timedOut:
		return 0, ErrWouldBlock
	}
	n, err = receive(s.fd, p)
	if blocked := err == ErrWouldBlock; blocked && s.timedOut { //nolint:errorlint // likewise
		return 0, os.ErrDeadlineExceeded
	} else if blocked {
		return 0, err
	} else if n == len(p) || n == 0 || s.untilEmpty.Load() {
		s.readable.Store(true)
	}
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (s *Socket) Write(p []byte) (written int, err error) {
	if !s.Moved() {
		return s.tcp.Write(p)
	}
	for written < len(p) && err == nil {
		s.mu.Lock()
		n, deadline := 0, s.writeDeadline
		if err = net.ErrClosed; !s.closed {
			n, err = send(s.fd, p[written:])
		}
		s.mu.Unlock()
		if written += n; err == ErrWouldBlock { //nolint:errorlint // likewise
			err = s.awaitOutput(deadline)
		}
	}
	return written, err
}

func (s *Socket) awaitOutput(deadline time.Time) error {
	s.Writer.Detach()
	var timeout <-chan time.Time
	if !deadline.IsZero() {
		timeout = time.After(time.Until(deadline))
	}
	select {
	case <-s.output:
		return nil
	case <-timeout:
		return os.ErrDeadlineExceeded
	}
}

// SetReadDeadline implements net.Conn.
func (s *Socket) SetReadDeadline(t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readDeadline = t; !s.Moved() {
		return s.tcp.SetReadDeadline(t)
	}
	s.armReadTimer()
	return nil
}

// armReadTimer is called with s.mu held.
func (s *Socket) armReadTimer() {
	if s.timedOut = false; s.readDeadline.IsZero() || s.closed {
		if s.readTimer != nil {
			s.readTimer.Stop()
		}
		return
	}
	switch left := time.Until(s.readDeadline); {
	case left <= 0:
		s.timedOut = true
		s.wakeReader()
	case s.readTimer != nil:
		s.readTimer.Reset(left)
	default:
		s.readTimer = time.AfterFunc(left, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.armReadTimer()
		})
	}
}

// SetWriteDeadline implements net.Conn. After Move, it does not affect a Write that is waiting already.
func (s *Socket) SetWriteDeadline(t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writeDeadline = t; !s.Moved() {
		return s.tcp.SetWriteDeadline(t)
	}
	return nil
}

// SetDeadline implements net.Conn.
func (s *Socket) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

// LocalAddr implements net.Conn.
func (s *Socket) LocalAddr() net.Addr { return s.tcp.LocalAddr() }

// RemoteAddr implements net.Conn.
func (s *Socket) RemoteAddr() net.Addr { return s.tcp.RemoteAddr() }

// Control calls f with the descriptor, unless the Socket is closed. f must not block.
func (s *Socket) Control(f func(fd uintptr)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	} else if s.Moved() {
		f(uintptr(s.fd))
		return nil
	}
	raw, err := s.tcp.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(f)
}

// CloseWrite ends the output.
func (s *Socket) CloseWrite() (err error) {
	if !s.Moved() {
		return s.tcp.CloseWrite()
	}
	closed := s.Control(func(fd uintptr) { err = shutdownOutput(int(fd)) })
	return cmp.Or(closed, err)
}

// Close implements net.Conn.
func (s *Socket) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return net.ErrClosed
	} else if s.closed = true; !s.Moved() {
		return s.tcp.Close()
	}
	s.armReadTimer()
	s.wakeReader()
	signal(s.output)
	s.loop.Load().remove(s.fd)
	closeFD(s.fd)
	return nil
}
