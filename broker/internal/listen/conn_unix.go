//go:build unix

package listen

import (
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// Gone reports whether the client has closed its side, even if no Read has
// noticed yet. It does not block, so a blocked reader's retry may ask.
func (c *Conn) Gone() (gone bool) {
	check := func(fd uintptr) {
		poll := []unix.PollFd{{Fd: int32(fd), Events: pollEvents}}
		for {
			if _, err := unix.Poll(poll, 0); !errors.Is(err, unix.EINTR) {
				break
			}
		}
		gone = poll[0].Revents&^unix.POLLIN != 0
	}
	if c.movable != nil {
		return c.movable.Control(check) != nil || gone
	} else if c.passed == nil {
		return false
	}
	socket, ok := c.passed.Socket().(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	return err != nil || raw.Control(check) != nil || gone
}
