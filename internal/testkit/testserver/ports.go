package testserver

import (
	"fmt"
	"net"
	"sync"
	"testing"
)

// A server's port is free until it starts, and while it is down. So the ports lie below those that the system hands
// out. A test process claims a block of them by listening on the block's first port for as long as it runs.
const (
	lowestPort = 20000
	endOfPorts = 32000
	blockSize  = 100
)

var ports struct {
	sync.Mutex
	next   int
	claims []net.Listener // kept, because the garbage collector would close them
}

// FreeAddr returns a loopback address that nothing listens on, and that no other test is given.
func FreeAddr(t testing.TB) string {
	t.Helper()
	ports.Lock()
	defer ports.Unlock()
	for ports.next = max(ports.next, lowestPort); ports.next < endOfPorts; {
		address, startsBlock := fmt.Sprint("127.0.0.1:", ports.next), ports.next%blockSize == 0
		ports.next++
		switch l, err := net.Listen("tcp", address); {
		case startsBlock && err != nil:
			ports.next += blockSize - 1
		case startsBlock:
			ports.claims = append(ports.claims, l)
		case err == nil && l.Close() == nil:
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}
