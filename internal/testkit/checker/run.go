package checker

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Load says what a Run sends. The zero value is the usual mix, without end.
type Load struct {
	// Clients is the number of connections. Zero means 4.
	Clients int
	// Requests is how many to send in all, unless it is zero.
	Requests int
	// Mix, if not empty, is the kinds of command to choose from, with equal odds.
	Mix []Kind
	// Pause is how long a client waits after each reply.
	Pause time.Duration
}

// Run sends load to addr until it is all sent, ctx ends, or every connection has
// failed. It waits for the replies that are due even after ctx ends. The error is
// that of a failed connection; what the replies mean is for Verify to judge.
func (c *Checker) Run(ctx context.Context, addr string, load Load) error {
	if err := c.createGroups(addr); err != nil {
		return err
	}
	if len(load.Mix) == 0 {
		load.Mix = usualMix
	}
	var sent atomic.Int64
	more := func() bool { return ctx.Err() == nil && (load.Requests == 0 || sent.Add(1) <= int64(load.Requests)) }

	var running sync.WaitGroup
	failures := make([]error, cmp.Or(load.Clients, 4))
	for i := range failures {
		client := c.newClient()
		running.Go(func() { failures[i] = client.run(addr, load, more) })
	}
	running.Wait()
	return cmp.Or(failures...)
}

// createGroups does nothing once it has succeeded.
func (c *Checker) createGroups(addr string) error {
	c.mu.Lock()
	created := c.created
	c.mu.Unlock()
	if created {
		return nil
	}
	var commands [][]string
	for n := range busyStreams {
		for _, group := range groupNames {
			commands = append(commands, []string{"XGROUP", "CREATE", streamName(n), group, "0", "MKSTREAM"})
		}
	}
	if err := create(addr, c.opts, commands); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.created = true
	return nil
}

// create sends commands that create groups, which may exist already.
func create(addr string, opts Options, commands [][]string) error {
	replies, err := ask(addr, opts, commands)
	if err != nil {
		return err
	}
	for _, reply := range replies {
		if reply.Text != "OK" && !strings.HasPrefix(reply.Text, "BUSYGROUP") {
			return fmt.Errorf("creating a group: %s", reply)
		}
	}
	return nil
}

// client is one connection's worth of requests, sent one at a time.
type client struct {
	*Checker
	number int
	random *rand.Rand
}

func (c *client) run(addr string, load Load, more func() bool) error {
	conn, err := dial(addr, c.opts)
	if err != nil {
		return err
	}
	defer conn.Close()
	for err == nil && more() {
		c.mu.Lock()
		commands := c.choose(load.Mix)
		place := c.begin(c.number, commands)
		c.mu.Unlock()
		if err = c.send(conn, commands); err == nil {
			c.finish(place, commands)
			time.Sleep(load.Pause)
		}
	}
	return err
}
