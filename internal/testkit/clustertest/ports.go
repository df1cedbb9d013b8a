package clustertest

import (
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"testing"
)

// A node's ports are free while it is down, so they lie below those that the system hands
// out. Each test process starts at a place of its own among them.
const (
	lowestPort = 20000
	ports      = 12000
)

var portsTaken atomic.Int32

func freeAddr(t testing.TB) string {
	t.Helper()
	for range ports {
		address := fmt.Sprint("127.0.0.1:", lowestPort+(os.Getpid()*1009+int(portsTaken.Add(1)))%ports)
		if l, err := net.Listen("tcp", address); err == nil && l.Close() == nil {
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}
