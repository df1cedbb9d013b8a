//go:build !linux

package bridge

import (
	"net"
	"time"
)

// limitStalls leaves a stalled connection to Socket's own time-out.
func limitStalls(net.Conn, time.Duration) {}
