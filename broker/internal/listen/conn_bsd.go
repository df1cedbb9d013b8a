//go:build unix && !linux

package listen

import "golang.org/x/sys/unix"

// pollEvents makes poll report a client that has closed its side. These systems
// add POLLHUP only when asked about reading.
const pollEvents = unix.POLLIN
