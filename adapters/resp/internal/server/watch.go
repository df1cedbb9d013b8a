package server

import (
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// watch is one key of WATCH.
type watch struct {
	waiter *broker.Waiter
	typ    core.KeyType
	number uint64
}

func watchKeys(c *client, args [][]byte) error {
	if c.multi != nil {
		return failure("ERR WATCH inside MULTI is not allowed")
	}
	if c.watched == nil {
		c.watched = map[string]watch{}
	}
	for _, key := range args[1:] {
		stream := c.str(key)
		if _, ok := c.watched[stream]; ok {
			continue
		}
		if !c.retain(stream) {
			return errRetained
		}
		info := c.tx.Key(stream)
		waiter := c.tx.Wait(broker.WaitOptions{Streams: []string{stream}, On: core.ChangedStream}, func(*broker.Tx) bool {
			c.watchBroken.Store(true)
			return true
		})
		c.watched[stream] = watch{waiter, info.Type, info.Number}
	}
	c.out.OK()
	return nil
}

// watchIntact reports whether no watched key has changed. It looks up every key. The lookup notices one
// that has just expired, and makes the reply wait for the commit of the change that broke the watch. WATCH has
// checked the rights.
func (c *client) watchIntact() bool {
	intact := !c.watchBroken.Load()
	for stream, w := range c.watched {
		if info := c.tx.Unchecked().Key(stream); info.Type != w.typ || info.Number != w.number {
			intact = false
		}
	}
	return intact
}

func unwatch(c *client, _ [][]byte) error {
	c.unwatch()
	c.out.OK()
	return nil
}

func (c *client) unwatch() {
	for stream, w := range c.watched {
		c.tx.Cancel(w.waiter)
		c.release(stream)
	}
	c.watched = nil
	c.watchBroken.Store(false)
}
