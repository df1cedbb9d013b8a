package migrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

// A server or a proxy may close an idle connection, as Redis does after its `timeout`. A
// connection that closes between commands is replaced silently. If it closes while replies
// are unread, the whole step starts again. A single command is never resent, because the
// server may have run it.

const (
	// idleAfter is how long a connection may be unused before it is checked.
	idleAfter = 250 * time.Millisecond
	// attempts is the most times that one step is started.
	maxAttempts = 8
)

// closed reports whether the other end has closed the connection. A timeout or a malformed reply does not count.
func (c *conn) closed() bool {
	return c.broken != nil && !errors.Is(c.broken, os.ErrDeadlineExceeded) && !errors.Is(c.broken, errMalformed)
}

// checkIdle replaces the connection if it was closed while idle. No reply may be unread.
func (c *conn) checkIdle() {
	if c.reconnect == nil || c.inTransaction || c.broken != nil || time.Since(c.lastUsed) < idleAfter {
		return
	}
	c.write("PING")
	if _, _ = c.receive(); c.closed() { // any reply will do
		c.reconnect()
	}
}

// keepConnected lets s reconnect, but only to the same server process. If a reconnection fails, the connection
// stays broken.
func (s *server) keepConnected(ctx context.Context, a Address) {
	s.reconnect = func() {
		fresh, err := open(ctx, a)
		if err != nil {
			return
		}
		if fresh.info["run_id"] != s.info["run_id"] {
			s.broken = fmt.Errorf("the connection to %s failed, and it has restarted or been replaced since", s.name)
			fresh.close()
		} else if fresh.selectDatabase(a) != nil {
			fresh.close()
		} else {
			s.close()
			s.socket = fresh.socket
		}
	}
}

func (s *server) selectDatabase(a Address) (err error) {
	if a.Database != 0 {
		_, err = s.do("SELECT", a.Database)
	}
	return err
}

// retry runs a step, and starts it again on new connections if one is closed meanwhile.
func (p pair) retry(step func() error) error {
	for attempt := 1; ; attempt++ {
		err := step()
		if err == nil || attempt == maxAttempts || !p.redis.closed() && !p.weir.closed() {
			return err
		}
		for _, s := range []*server{p.redis, p.weir} {
			if s.closed() {
				s.reconnect()
			}
		}
		if p.broken() != nil {
			return err
		}
	}
}
