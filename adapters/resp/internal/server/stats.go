package server

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker"
)

// stats is what INFO counts and CONFIG RESETSTAT clears. It is safe for concurrent use.
type stats struct {
	connections, bytesIn, bytesOut atomic.Int64
	commands                       []commandStats // by command.number

	mu     sync.Mutex       // guards errors
	errors map[string]int64 // by code, such as ERR
}

type commandStats struct{ calls, rejected, failed, nanoseconds atomic.Int64 }

func newStats() *stats {
	return &stats{commands: make([]commandStats, len(allCommands)), errors: map[string]int64{}}
}

func (s *server) statsOf(cmd *command) *commandStats { return &s.stats.Load().commands[cmd.number] }

func (s *stats) countError(code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errors[code]++
}

func (s *stats) errorCounts() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.errors)
}

// countingConn counts a connection's bytes.
type countingConn struct {
	conn   *broker.Conn
	server *server
}

func (c countingConn) Read(p []byte) (int, error) {
	n, err := c.conn.Read(p)
	c.server.stats.Load().bytesIn.Add(int64(n))
	return n, err
}

func (c countingConn) Write(p []byte) (int, error) {
	n, err := c.conn.Write(p)
	c.server.stats.Load().bytesOut.Add(int64(n))
	return n, err
}

// commandClock measures the time that a client's commands take.
type commandClock struct {
	running *command // nil between commands
	since   time.Time
}

// switchClock charges the time from now on to cmd, or to nothing if cmd is nil. It reads the time only when the
// command changes, so a pipeline of one command costs two readings.
func (c *client) switchClock(cmd *command) {
	if cmd == c.clock.running {
		return
	}
	now := time.Now()
	if c.clock.running != nil {
		c.server.statsOf(c.clock.running).nanoseconds.Add(int64(now.Sub(c.clock.since)))
	}
	c.clock = commandClock{cmd, now}
}

func configResetStat(c *client, _ [][]byte) error {
	c.server.stats.Store(newStats())
	c.out.OK()
	return nil
}
