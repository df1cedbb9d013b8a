package server

import (
	"maps"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/glob"
)

// subscriptionKind is what a subscription names.
type subscriptionKind int

const (
	channels subscriptionKind = iota
	patterns
	shardChannels // as in Redis, they share no messages with channels of the same name
	subscriptionKinds
)

var (
	subscribeWords   = [...]string{channels: "subscribe", patterns: "psubscribe", shardChannels: "ssubscribe"}
	unsubscribeWords = [...]string{channels: "unsubscribe", patterns: "punsubscribe", shardChannels: "sunsubscribe"}
)

func (c *client) subscriptionCount() int {
	return len(c.subscriptions[channels]) + len(c.subscriptions[patterns]) + len(c.subscriptions[shardChannels])
}

// count is the number in a confirmation. Shard channels are counted apart from the other kinds.
func (kind subscriptionKind) count(c *client) int {
	if kind == shardChannels {
		return len(c.subscriptions[shardChannels])
	}
	return len(c.subscriptions[channels]) + len(c.subscriptions[patterns])
}

func publish(c *client, args [][]byte) error {
	published, err := c.tx.Publish(broker.Message{Subject: c.str(args[1]), Payload: args[2]})
	c.out.Count(published.Receivers)
	return err
}

func spublish(c *client, args [][]byte) error {
	receivers, err := c.tx.PublishPrivate(broker.Message{Subject: c.str(args[1]), Payload: args[2]})
	c.out.Count(receivers)
	return err
}

func (kind subscriptionKind) subscribe(c *client, args [][]byte) error {
	for _, arg := range args[1:] {
		if err := kind.add(c, string(arg)); err != nil {
			c.server.statsOf(lookup(commands, args[0])).failed.Add(1)
			c.server.fail(c.out, err) // returning the error would remove the confirmations so far
			break
		}
		c.out.Push(3).String(subscribeWords[kind]).Bytes(arg).Count(kind.count(c))
	}
	return nil
}

func (kind subscriptionKind) add(c *client, name string) error {
	if c.subscriptions[kind][name] != nil {
		return nil
	}
	// In Redis, XADD to a key says nothing on the channel of the same name.
	opts := broker.SubscribeOptions{Subject: name, AddressedOnly: true, Private: kind == shardChannels}
	if kind == patterns {
		if err := checkPattern([]byte(name)); err != nil {
			return err
		}
		opts.Match = func(subject string) bool { return glob.Match(name, subject) }
	}
	if !c.retain(name) {
		return errRetained
	}
	sub, err := c.server.audience.Subscribe(c.tx, opts, &subscriber{c, kind, name})
	if err != nil {
		c.release(name)
		return err
	}
	if c.subscriptions[kind] == nil {
		c.subscriptions[kind] = map[string]*broker.Subscription{}
	}
	c.subscriptions[kind][name] = sub
	c.server.subscribers[kind].add(name, 1)
	return nil
}

func (kind subscriptionKind) unsubscribe(c *client, args [][]byte) error {
	var names []string
	for _, arg := range args[1:] {
		names = append(names, string(arg))
	}
	if names == nil {
		names = slices.Sorted(maps.Keys(c.subscriptions[kind]))
	}
	if names == nil {
		c.out.Push(3).String(unsubscribeWords[kind]).Null().Count(kind.count(c))
	}
	for _, name := range names {
		kind.remove(c, name)
		c.out.Push(3).String(unsubscribeWords[kind]).String(name).Count(kind.count(c))
	}
	return nil
}

func (kind subscriptionKind) remove(c *client, name string) {
	if sub := c.subscriptions[kind][name]; sub != nil {
		c.tx.Unsubscribe(sub)
		c.release(name)
		delete(c.subscriptions[kind], name)
		c.server.subscribers[kind].add(name, -1)
	}
}

func (c *client) unsubscribeAll() {
	for kind, subscriptions := range c.subscriptions {
		for name := range subscriptions {
			subscriptionKind(kind).remove(c, name)
		}
	}
}

func (kind subscriptionKind) list(c *client, args [][]byte) error {
	if len(args) > 3 {
		return subcommandSyntax(args)
	}
	names := slices.DeleteFunc(c.server.subscribers[kind].names(), func(name string) bool { return !c.conn.User().Hears(name) })
	if len(args) == 3 {
		if err := checkPattern(args[2]); err != nil {
			return err
		}
		names = matching(names, string(args[2]))
	}
	c.out.Strings(names)
	return nil
}

func (kind subscriptionKind) numSub(c *client, args [][]byte) error {
	c.out.Array(2 * len(args[2:]))
	for _, name := range args[2:] {
		if err := c.conn.User().MaySubscribe(broker.SubscribeOptions{Subject: string(name)}); err != nil {
			return err
		}
		c.out.Bytes(name).Count(c.server.subscribers[kind].get(string(name)))
	}
	return nil
}

func pubsubNumPat(c *client, _ [][]byte) error {
	c.out.Count(c.server.subscribers[patterns].len())
	return nil
}
