//go:build !linux

package poll

import (
	"errors"
	"net"
)

// Other systems have no loops. duplicate fails, so no Socket moves, and the rest is never called.

func duplicate(*net.TCPConn) (int, error) { return 0, errors.ErrUnsupported }

type poller struct{}

func newPoller() (*poller, error)      { return nil, errors.ErrUnsupported }
func (*poller) add(int) error          { return errors.ErrUnsupported }
func (*poller) remove(int)             {}
func (*poller) interrupt()             {}
func (*poller) poll(bool) []event      { return nil }
func (*poller) close()                 {}
func receive(int, []byte) (int, error) { return 0, errors.ErrUnsupported }
func send(int, []byte) (int, error)    { return 0, errors.ErrUnsupported }
func shutdownOutput(int) error         { return errors.ErrUnsupported }
func closeFD(int)                      {}
