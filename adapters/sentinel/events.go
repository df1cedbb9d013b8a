package sentinel

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/internal/glob"
	"github.com/weirmq/weir/internal/replica"
)

const (
	// switchMaster is the only channel on which anything is published.
	switchMaster = "+switch-master"
	// maxSubscriptions is for one connection's channels and patterns together.
	maxSubscriptions = 128
	// recheck is how often watch looks again while the leader's RESP port is not known.
	recheck = 50 * time.Millisecond
)

func (c *client) subscriptions() int { return len(c.channels) + len(c.patterns) }

// onlyListens reports whether the client has subscriptions in RESP2. It then cannot tell a reply from a message, so most
// commands are refused.
func (c *client) onlyListens() bool { return c.subscriptions() > 0 && !c.out.V3 }

func (c *client) subscribe(kind string, set map[string]bool, names []string) error {
	added := map[string]bool{}
	for _, name := range names {
		if !set[name] {
			added[name] = true
		}
	}
	if c.subscriptions()+len(added) > maxSubscriptions {
		return protocol.Errorf("ERR a connection may have %d subscriptions", maxSubscriptions)
	}
	for _, name := range names {
		set[name] = true
		c.out.Push(3).String(kind).String(name).Count(c.subscriptions())
	}
	if node := c.b.Cluster(); node != nil && !c.watched {
		c.watched = true
		known := c.layout().master // before the reply, so that no later change is missed
		c.watching.Go(func() { c.watch(node, known) })
	}
	return nil
}

func (c *client) unsubscribe(kind string, set map[string]bool, names []string) error {
	if len(names) == 0 {
		names = slices.Sorted(maps.Keys(set))
	}
	if len(names) == 0 {
		c.out.Push(3).String(kind).Null().Count(c.subscriptions())
	}
	for _, name := range names {
		delete(set, name)
		c.out.Push(3).String(kind).String(name).Count(c.subscriptions())
	}
	return nil
}

// watch publishes +switch-master whenever the leader changes, starting from known. If known is nil, the first
// message names the same node as the old and the new leader.
func (c *client) watch(node replica.Operator, known *instance) {
	for {
		view, again := node.View(), (<-chan time.Time)(nil)
		if now := c.layout().master; now != nil && (known == nil || *now != *known) {
			old := cmp.Or(known, now)
			c.publish(strings.Join([]string{c.name, old.host, old.port, now.host, now.port}, " "))
			known = now
		} else if now == nil && view.Leader != "" {
			again = time.After(recheck)
		}
		select {
		case <-view.Ended:
		case <-again:
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *client) publish(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.channels[switchMaster] {
		c.out.Push(3).String("message").String(switchMaster).String(message)
	}
	for pattern := range c.patterns {
		if glob.Match(pattern, switchMaster) {
			c.out.Push(4).String("pmessage").String(pattern).String(switchMaster).String(message)
		}
	}
	c.flush()
}
