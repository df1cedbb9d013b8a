package server

// Everybody waits while a script runs. The time limit bounds one wait, and this file bounds how often one user can
// cause it: after a slow script, its user's slow scripts pause, outside the shard.

import (
	"time"

	"github.com/weirmq/weir/adapters/resp/internal/script"
)

const (
	// slowScript is the time from which a script, or all those of an EXEC, count as slow.
	slowScript = 5 * time.Millisecond
	// longestPause follows a script that has used up its time, and longestWait is how long a script may wait for its
	// turn. Both are multiples of max_script_time.
	longestPause, longestWait = 10, 30
)

// pace is the state of a user who has run a slow script. It is guarded by the shard's lock.
type pace struct {
	until time.Time // the end of the pause
	// all says that every script pauses, because one that was expected to be quick was slow too.
	all  bool
	turn chan struct{} // held by the one slow script that waits for the pause to end
}

// note starts a pause. Its length grows with the square of the script's time, so it costs a script of a few
// milliseconds little. It also makes up for time that was not counted, such as a wait for the disk.
func (p *pace) note(start, end time.Time, elapsed, limit time.Duration) {
	most, owed := longestPause*min(elapsed, limit), max(p.until.Sub(start), 0)
	pause := max(time.Duration(float64(most)*float64(elapsed)/float64(limit)), end.Sub(start)-elapsed)
	p.until, p.all = end.Add(owed+min(pause, most)), owed > 0
}

// left returns how long a script must still pause.
func (p *pace) left(now time.Time, slow bool) time.Duration {
	if slow || p.all {
		return p.until.Sub(now)
	}
	return 0
}

func (c *client) pace() *pace {
	p := c.server.paces[c.userName()]
	if p == nil {
		p = &pace{turn: make(chan struct{}, 1)}
		c.server.paces[c.userName()] = p
	}
	return p
}

// scriptTurn is the permission to run one script, or those of an EXEC.
type scriptTurn struct {
	c     *client
	start time.Time
	held  []chan struct{}
}

// awaitScriptTurn releases the shard for as long as the user's scripts pause. If the script was slow the last time, it
// also waits until no other slow script is running or waiting for the shard. So if many users send a script that loops,
// the rest wait for one run of it, and not for all. Unless there is an error, the caller must end the turn.
func (c *client) awaitScriptTurn(slow bool) (t scriptTurn, err error) {
	t, c.scripting.elapsed = scriptTurn{c: c, start: time.Now()}, 0
	if p := c.server.paces[c.userName()]; !slow && (p == nil || p.left(t.start, false) <= 0) {
		return t, nil
	}
	p, limit := c.pace(), longestWait*c.scripting.limits.Time
	expired := time.After(limit)
	wait := func(turn chan struct{}, pause <-chan time.Time) {
		c.tx.Unlocked(func() {
			select {
			case <-pause:
			case turn <- struct{}{}:
				if t.held = append(t.held, turn); turn == c.server.slowTurn {
					time.Sleep(slowScript / 5) // a goroutine that keeps running would take the shard back before its waiters have woken
				}
			case <-expired:
				err = limitError{failf("BUSY not run: the script has waited %v for its turn, behind slow scripts", limit)}
			case <-c.ctx.Done():
				err = limitError{failure("ERR not run: the server is stopping")}
			}
		})
	}
	if slow {
		wait(p.turn, nil)
	}
	for err == nil && p.left(time.Now(), slow) > 0 {
		wait(nil, time.After(p.left(time.Now(), slow)))
	}
	if slow && err == nil {
		wait(c.server.slowTurn, nil)
	}
	if t.start = time.Now(); err != nil {
		t.end()
	}
	return t, err
}

func (t scriptTurn) end() {
	if state := &t.c.scripting; state.elapsed > slowScript {
		t.c.pace().note(t.start, time.Now(), state.elapsed, state.limits.Time)
		state.yield = true
	}
	for _, turn := range t.held {
		<-turn
	}
}

// anySlow reports whether one of these scripts was slow the last time.
func (s *server) anySlow(digests map[script.Digest]bool) bool {
	for digest := range digests {
		if cached := s.scripts.Get(digest); cached != nil && cached.Slow {
			return true
		}
	}
	return false
}
