// Package poll serves many TCP connections from a few event loops, on Linux.
//
// A goroutine for each connection costs several thread wake-ups for each request, which is more than the request
// itself. A loop instead runs short tasks, one after another: it reads from every socket that is ready, and only
// then runs the task that syncs the log. A task that has to wait detaches. It keeps its goroutine, and the loop goes
// on in a new one.
//
// It imports no other package of Weir's.
package poll

import "errors"

// ErrWouldBlock is returned by a read that has no input yet. The socket's reader runs again when there is some.
var ErrWouldBlock = errors.New("no input has arrived")
