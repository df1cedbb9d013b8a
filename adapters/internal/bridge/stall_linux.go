package bridge

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitStalls has the kernel end a TCP connection whose peer takes no data for that long.
// If it cannot, Conn's own timeout ends the connection later.
func limitStalls(conn net.Conn, limit time.Duration) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
		})
	}
}
