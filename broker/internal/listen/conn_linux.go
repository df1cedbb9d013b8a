package listen

import "golang.org/x/sys/unix"

// pollEvents makes poll report a client that has closed its side.
const pollEvents = unix.POLLRDHUP
