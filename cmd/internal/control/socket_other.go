//go:build !linux

package control

import (
	"net"
	"os"
	"path/filepath"
)

// parent is the same for every user, unlike $TMPDIR, and short enough for a socket's path.
const parent = "/tmp"

// listen puts the socket in a new folder that only this user and root can enter.
func listen() (_ *net.UnixListener, remove func(), _ error) {
	dir, err := os.MkdirTemp(parent, namePrefix)
	if err != nil {
		return nil, nil, err
	}
	remove = func() { _ = os.Remove(dir) } // one that is left does no harm
	socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "socket")})
	if err != nil {
		remove()
	}
	return socket, remove, err
}

func sockets() ([]string, error) {
	names, err := filepath.Glob(filepath.Join(parent, namePrefix+"*"))
	for i, dir := range names {
		names[i] = filepath.Join(dir, "socket")
	}
	return names, err
}

// The folder's mode has decided who may call.
func mayCall(*net.UnixConn) bool     { return true }
func mayBeCalled(*net.UnixConn) bool { return true }
