package poll

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// poller is an edge-triggered epoll instance. Only one goroutine at a time may call poll.
type poller struct {
	epoll, wakeUp int
	raw           [256]unix.EpollEvent
	events        []event
}

func newPoller() (*poller, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	p := &poller{epoll: epoll}
	if p.wakeUp, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err == nil {
		err = p.watch(p.wakeUp, unix.EPOLLIN)
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) add(fd int) error {
	return p.watch(fd, unix.EPOLLIN|unix.EPOLLOUT|unix.EPOLLRDHUP|unix.EPOLLPRI)
}

func (p *poller) watch(fd int, events uint32) error {
	return unix.EpollCtl(p.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: events | unix.EPOLLET, Fd: int32(fd)})
}

func (p *poller) remove(fd int) { _ = unix.EpollCtl(p.epoll, unix.EPOLL_CTL_DEL, fd, nil) }

// interrupt ends a poll that waits. The eventfd is never read, because every write to it is an edge.
func (p *poller) interrupt() {
	var one [8]byte
	binary.NativeEndian.PutUint64(one[:], 1)
	_, _ = unix.Write(p.wakeUp, one[:]) // it fails only after 2^64 writes
}

// poll returns what has changed. The slice is valid until the next call.
func (p *poller) poll(wait bool) []event {
	const failed = unix.EPOLLHUP | unix.EPOLLERR
	const exception = failed | unix.EPOLLRDHUP | unix.EPOLLPRI
	timeout := 0
	if wait {
		timeout = -1
	}
	n, _ := unix.EpollWait(p.epoll, p.raw[:], timeout) // it fails only when a signal interrupts it
	p.events = p.events[:0]
	for _, e := range p.raw[:max(n, 0)] {
		p.events = append(p.events, event{
			fd: int(e.Fd), exception: e.Events&exception != 0,
			readable: e.Events&(unix.EPOLLIN|exception) != 0, writable: e.Events&(unix.EPOLLOUT|failed) != 0,
		})
	}
	return p.events
}

func (p *poller) close() {
	closeFD(p.wakeUp)
	closeFD(p.epoll)
}

func duplicate(tcp *net.TCPConn) (fd int, err error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	closed := raw.Control(func(old uintptr) { fd, err = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, cmp.Or(closed, err)
}

func receive(fd int, p []byte) (int, error) { return transfer("read", unix.Read, fd, p) }
func send(fd int, p []byte) (int, error)    { return transfer("write", unix.Write, fd, p) }

func transfer(name string, call func(int, []byte) (int, error), fd int, p []byte) (int, error) {
	for {
		switch n, err := call(fd, p); {
		case err == nil:
			return n, nil
		case errors.Is(err, unix.EAGAIN):
			return 0, ErrWouldBlock
		case !errors.Is(err, unix.EINTR):
			return 0, os.NewSyscallError(name, err)
		}
	}
}

func shutdownOutput(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) }
func closeFD(fd int)              { _ = unix.Close(fd) }
