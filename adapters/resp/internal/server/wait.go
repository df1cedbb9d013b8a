package server

import (
	"context"
	"math"
	"time"

	"github.com/weirmq/weir/internal/replica"
)

// A client that waits for more followers than a commit needs looks at their positions at growing intervals.
const firstLook, longestLook = time.Millisecond, 100 * time.Millisecond

func wait(c *client, args [][]byte) error {
	asked, err := integer(args[1])
	if err != nil {
		return err
	}
	followers, err := c.awaitFollowers(asked, args[2])
	c.out.Int(followers)
	return err
}

// waitAOF is wait with a count for this node's own disk. A follower reports only what it has synced.
func waitAOF(c *client, args [][]byte) error {
	var synced int64
	if c.server.b.Config().SyncInterval == 0 {
		synced = 1 // like any reply, this one follows the sync of the client's earlier writes
	}
	own, err := integer(args[1])
	if err != nil {
		return err
	} else if own < 0 || own > 1 {
		return failure("ERR value is out of range, value must between 0 and 1")
	} else if own > synced {
		return failure("ERR WAITAOF cannot be used when numlocal is set but broker.yaml does not have sync: always")
	}
	asked, err := integer(args[2])
	if err != nil || asked < 0 {
		return failure("ERR value is out of range, must be positive")
	}
	followers, err := c.awaitFollowers(asked, args[3])
	c.out.Array(2).Int(synced).Int(followers)
	return err
}

// awaitFollowers waits until the client's earlier writes are on as many followers as it has asked for, or on all that
// there are, and returns how many are known to have them. It counts no further than a positive number that was asked
// for, because Debezium takes any other answer for a failure.
func (c *client) awaitFollowers(asked int64, timeoutArg []byte) (known int64, _ error) {
	began := time.Now()
	timeout, err := parseTimeout(timeoutArg, began.UnixMilli())
	cluster := c.server.b.Cluster()
	if err != nil || cluster == nil || c.executing { // no follower has a transaction that is still running
		return 0, err
	}
	c.inTx(func() { c.needs = max(c.needs, c.tx.Commit()) }) // this also covers what a blocked read has changed
	c.conn.WillWait()
	if err := c.server.b.Wait(context.WithoutCancel(c.ctx), c.needs); err != nil {
		return 0, err
	}
	reading := &c.conn.Account().Reading
	reading.Begin(time.Now()) // as in awaitResume
	defer reading.Reset()
	status := cluster.Status()
	target, enough := status.Committed, min(asked, int64(len(status.Members)-1))
	for pause := firstLook; ; pause = min(2*pause, longestLook) {
		known = max(known, followersAt(&status, target))
		left := int64(math.MaxInt64)
		if timeout > 0 {
			left = timeout - time.Since(began).Milliseconds()
		}
		if known >= enough || left <= 0 || !c.sleep(time.Duration(min(pause.Milliseconds(), left))*time.Millisecond) {
			break
		}
		status = cluster.Status()
	}
	if asked > 0 {
		known = min(known, asked)
	}
	return known, nil
}

// followersAt counts the other nodes that the leader knows to have synced the log up to a position.
func followersAt(status *replica.Status, position uint64) (n int64) {
	for _, m := range status.Members {
		if m.Name != status.Node && m.Measured && m.Position >= position {
			n++
		}
	}
	return n
}

// sleep pauses the client's commands, and reports whether it is still to be served.
func (c *client) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return c.present()
	case <-c.ctx.Done():
	case <-c.conn.Account().Done():
	}
	return false
}
