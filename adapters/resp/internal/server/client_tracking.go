package server

import (
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// tracking is the state of CLIENT TRACKING, which tells a client when a key that it has read changes.
type tracking struct {
	on, optIn, optOut bool
	exception         bool // CLIENT CACHING has reversed the default for one command
	used              bool // a stream has been tracked, so an invalidation may come
}

// caches reports whether the client may cache the reply to the present command.
func (t *tracking) caches() bool { return t.on && t.optIn == t.exception }

func clientTracking(c *client, args [][]byte) error {
	var want tracking
	for _, arg := range args[3:] {
		switch {
		case is(arg, "OPTIN"):
			want.optIn = true
		case is(arg, "OPTOUT"):
			want.optOut = true
		case is(arg, "BCAST"), is(arg, "PREFIX"), is(arg, "REDIRECT"):
			return failure("ERR Weir does not support BCAST, PREFIX or REDIRECT in CLIENT TRACKING")
		case !is(arg, "NOLOOP"): // NOLOOP is ignored: a needless invalidation only costs the client a read
			return errSyntax
		}
	}
	switch {
	case is(args[2], "OFF"):
		c.stopTracking()
	case !is(args[2], "ON"):
		return errSyntax
	case want.optIn && want.optOut:
		return failure("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case !c.out.V3:
		return failure("ERR CLIENT TRACKING needs RESP3 in Weir: send HELLO 3 first")
	default:
		c.tracking.on, c.tracking.optIn, c.tracking.optOut = true, want.optIn, want.optOut
	}
	c.out.OK()
	return nil
}

func clientCaching(c *client, args [][]byte) error {
	yes := is(args[2], "YES")
	switch {
	case !c.tracking.on:
		return failure("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case !yes && !is(args[2], "NO"):
		return errSyntax
	case yes && !c.tracking.optIn:
		return failure("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !c.tracking.optOut:
		return failure("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	c.tracking.exception = true
	c.out.OK()
	return nil
}

// track arranges one invalidation for each key that the client may have cached.
func (c *client) track(keys [][]byte) {
	for _, key := range keys {
		stream := c.str(key)
		if _, tracked := c.tracked.Load(stream); tracked {
			continue
		} else if c.tx.Key(stream); c.tx.Denied() != nil {
			continue
		}
		if !c.retain(stream) {
			// A client that has lost its connection forgets its cache.
			c.conn.Drop("it tracks more than 64 MiB of keys")
			return
		}
		c.tracking.used = true
		c.tracked.Store(stream, c.tx.Wait(broker.WaitOptions{Streams: []string{stream}, On: core.ChangedPending}, func(tx *broker.Tx) bool {
			c.invalidate(tx, stream)
			return true
		}))
	}
}

// invalidate tells the client that a tracked key has changed. It runs on the goroutine that made the change.
func (c *client) invalidate(tx *broker.Tx, stream string) {
	tx.Unchecked().Key(stream) // so that the message waits for the change's commit
	c.tracked.Delete(stream)
	c.release(stream)
	c.push(tx.Commit(), func(r *reply) {
		if r.V3 {
			r.Push(2).String("invalidate").Array(1).String(stream)
		}
	})
}

func (c *client) stopTracking() {
	if c.tracking.used {
		c.inTx(func() {
			for stream, waiter := range c.tracked.Range {
				c.tx.Cancel(waiter.(*broker.Waiter))
				c.release(stream.(string))
			}
			c.tracked.Clear()
		})
	}
	c.tracking = tracking{}
}
