package control

import (
	"crypto/rand"
	"net"
	"os"
	"strings"
	"syscall"
)

// listen uses the abstract namespace, where a socket needs no folder to write in and goes with its process.
// Anybody can connect there, so both ends check who the other is.
func listen() (_ *net.UnixListener, remove func(), _ error) {
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@" + namePrefix + rand.Text()})
	return socket, func() {}, err
}

func sockets() (names []string, _ error) {
	table, err := os.ReadFile("/proc/net/unix")
	seen := map[string]bool{} // a connection is listed under its listener's name
	for word := range strings.FieldsSeq(string(table)) {
		if strings.HasPrefix(word, "@"+namePrefix) && !seen[word] {
			names, seen[word] = append(names, word), true
		}
	}
	return names, err
}

// mayCall reports whether the other end is root or this process's user.
func mayCall(conn *net.UnixConn) bool {
	uid, ok := peerUser(conn)
	return ok && (uid == 0 || uid == os.Geteuid())
}

// mayBeCalled is mayCall as the caller sees it.
func mayBeCalled(conn *net.UnixConn) bool {
	uid, ok := peerUser(conn)
	return ok && (os.Geteuid() == 0 || uid == os.Geteuid())
}

// peerUser reports false for a process of another container on the same network, which has no ID here.
func peerUser(conn *net.UnixConn) (uid int, ok bool) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // a failure leaves ok false
			if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
				uid, ok = int(peer.Uid), peer.Pid != 0
			}
		})
	}
	return uid, ok
}
