package server

import "github.com/weirmq/weir/broker"

// sharedWhileBehind is how many messages of its shares a client takes between two parts of
// its own backlog, so that neither starves the other.
const sharedWhileBehind = 32

// planRefill starts a refill if the connection has nothing lined up, and something waits on disk.
func (c *conn) planRefill(tx *broker.Tx) {
	if !c.refilling && len(c.ahead) == 0 && (c.behind || c.owesRetained() || c.room() > 0 && c.sharedWaiting(tx)) {
		c.startRefill()
	}
}

func (c *conn) owesRetained() bool { return len(c.session.owed) > 0 && !c.stalled }

func (c *conn) startRefill() {
	if !c.refilling {
		c.refilling = true
		c.helpers.Go(c.refill)
	}
}

// refill waits for room in the outbox, and brings what is next from the disk.
func (c *conn) refill() {
	if c.out.WaitRoom(c.ctx) != nil {
		return
	}
	c.submit(func(tx *broker.Tx) {
		var err error
		if len(c.ahead) == 0 {
			err = c.readAhead(tx)
		}
		if c.refilling = false; err != nil {
			c.fail(tx, err)
		}
		c.proceed(tx)
	})
}

// readAhead may let others run.
func (c *conn) readAhead(tx *broker.Tx) error {
	if err := c.readResends(tx); err != nil || c.ended || len(c.resend) > 0 {
		return err
	}
	shared := c.room()
	if c.behind && c.session.size(tx).messages > int64(c.size) {
		shared = max(shared, min(c.size, sharedWhileBehind))
	}
	if err := c.pullShared(tx, shared); err != nil || c.ended {
		return err
	} else if c.behind {
		return c.readBacklog(tx)
	} else if c.owesRetained() {
		return c.payRetained(tx)
	}
	return nil
}

func (c *conn) readResends(tx *broker.Tx) error {
	for ; len(c.resend) > 0 && c.aheadBytes < aheadBytes; c.resend = c.resend[1:] {
		p, err := c.resend[0].reread(tx)
		if err != nil || c.ended {
			return err
		} else if p.lease != nil {
			c.line(p)
		} else {
			c.resend[0].end(tx)
		}
	}
	return nil
}

// readBacklog lines up one message at least, however much the shares have taken.
func (c *conn) readBacklog(tx *broker.Tx) error {
	for more := true; more; more = c.aheadBytes < aheadBytes {
		p, err := c.session.peek(tx)
		if err != nil || c.ended {
			return err
		} else if c.behind = p.lease != nil; !c.behind {
			break
		}
		c.line(p)
	}
	return nil
}
