package server

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirmq/weir/broker"
)

// stats is what INFO counts and CONFIG RESETSTAT clears. It is safe for concurrent use.
type stats struct {
	connections, bytesIn, bytesOut atomic.Int64
	commands                       []commandStats // by command.number
	errors                         counters       // by code, such as ERR
}

type commandStats struct{ calls, rejected, failed, nanoseconds atomic.Int64 }

func newStats() *stats { return &stats{commands: make([]commandStats, len(allCommands))} }

func (s *server) statsOf(cmd *command) *commandStats { return &s.stats.Load().commands[cmd.number] }

// counters has a count for each name, and keeps none that is zero. It is safe for concurrent use.
type counters struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *counters) add(name string, delta int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[name] += delta
	if c.counts[name] == 0 {
		delete(c.counts, name)
	}
}

func (c *counters) get(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[name]
}

func (c *counters) len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.counts)
}

// names returns the names in order.
func (c *counters) names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.counts))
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
