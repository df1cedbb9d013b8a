package server

import "time"

// stats is what INFO counts and CONFIG RESETSTAT clears.
type stats struct {
	connections int64
	commands    []commandStats // by command.number
	errors      map[string]int64
}

type commandStats struct {
	calls, rejected, failed int64
	spent                   time.Duration
}

func newStats() stats {
	return stats{commands: make([]commandStats, len(allCommands)), errors: map[string]int64{}}
}

func (s *stats) of(cmd *command) *commandStats { return &s.commands[cmd.number] }

// clock charges time to commands. It is read only when the command changes, so
// a pipeline of one command costs two readings.
type clock struct {
	stats   *stats
	running *command
	since   time.Time
}

func (c *clock) switchTo(cmd *command) {
	if cmd == c.running {
		return
	}
	now := time.Now()
	if c.running != nil {
		c.stats.of(c.running).spent += now.Sub(c.since)
	}
	c.running, c.since = cmd, now
}

func configResetStat(c *client, _ [][]byte) error {
	c.server.stats = newStats()
	c.server.bytesIn.Store(0)
	c.server.bytesOut.Store(0)
	c.out.OK()
	return nil
}
