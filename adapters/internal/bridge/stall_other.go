//go:build !linux

package bridge

import (
	"net"
	"time"
)

// limitStalls leaves a stalled connection to Conn's own timeout.
func limitStalls(net.Conn, time.Duration) {}
