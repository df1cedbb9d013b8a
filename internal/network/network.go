// Package network is the interface between a broker and the sockets of the operating system, so that a
// test can run a whole cluster on a simulated network. It imports no other package of Weir's.
package network

import (
	"context"
	"net"
)

// Network opens TCP connections. Their addresses are of type *net.TCPAddr, and they have a method CloseWrite.
type Network interface {
	Listen(address string) (net.Listener, error)
	Dial(ctx context.Context, address string) (net.Conn, error)
}

// OS is the operating system's Network.
type OS struct{}

// Listen implements [Network].
func (OS) Listen(address string) (net.Listener, error) { return net.Listen("tcp", address) }

// Dial implements [Network].
func (OS) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}
