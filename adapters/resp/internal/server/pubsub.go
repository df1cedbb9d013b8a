package server

import (
	"maps"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/glob"
)

// interest holds what differs between subscribing to channels and subscribing to patterns.
type interest struct {
	prefix string
	mine   func(*client) *map[string]*broker.Subscription
	all    func(*server) map[string]int
}

var (
	channels = interest{"", func(c *client) *map[string]*broker.Subscription { return &c.channels }, func(s *server) map[string]int { return s.channels }}
	patterns = interest{"p", func(c *client) *map[string]*broker.Subscription { return &c.patterns }, func(s *server) map[string]int { return s.patterns }}
)

func (c *client) subscriptions() int { return len(c.channels) + len(c.patterns) }

func publish(c *client, args [][]byte) error {
	if err := c.conn.User().MayPublish(c.str(args[1])); err != nil {
		return err
	}
	published, err := c.tx.Publish(broker.Message{Subject: c.str(args[1]), Payload: args[2]})
	c.out.Count(published.Receivers)
	return err
}

func (in interest) subscribe(c *client, args [][]byte) error {
	for _, arg := range args[1:] {
		if err := in.add(c, string(arg)); err != nil {
			c.server.stats.of(lookup(commands, args[0])).failed++
			c.fail(err) // beside the confirmations so far, which stand
			break
		}
		c.out.Push(3).String(in.prefix + "subscribe").Bytes(arg).Count(c.subscriptions())
	}
	return nil
}

func (in interest) add(c *client, name string) error {
	mine := in.mine(c)
	if (*mine)[name] != nil {
		return nil
	}
	if err := checkPattern([]byte(name)); err != nil && in.prefix != "" {
		return err
	}
	// In Redis, XADD to a key says nothing on the channel of the same name.
	opts := broker.SubscribeOptions{Subject: name, AddressedOnly: true, User: c.conn.User()}
	if in.prefix != "" {
		opts.Match = func(subject string) bool { return glob.Match(name, subject) }
	}
	if err := opts.User.MaySubscribe(opts); err != nil {
		return err
	} else if !c.retain(name) {
		return errRetained
	}
	sub, err := c.tx.Subscribe(opts, func(offer broker.Offer) {
		c.push(offer.Commit, func(r *reply) {
			if in.prefix == "" {
				r.Push(3).String("message")
			} else {
				r.Push(4).String("pmessage").String(name)
			}
			r.String(offer.Subject).Bytes(offer.Payload)
		})
	})
	if err != nil {
		return err
	}
	if *mine == nil {
		*mine = map[string]*broker.Subscription{}
	}
	(*mine)[name] = sub
	in.all(c.server)[name]++
	return nil
}

func (in interest) unsubscribe(c *client, args [][]byte) error {
	var names []string
	for _, arg := range args[1:] {
		names = append(names, string(arg))
	}
	if names == nil {
		names = slices.Sorted(maps.Keys(*in.mine(c)))
	}
	if names == nil {
		c.out.Push(3).String(in.prefix + "unsubscribe").Null().Count(c.subscriptions())
	}
	for _, name := range names {
		in.remove(c, name)
		c.out.Push(3).String(in.prefix + "unsubscribe").String(name).Count(c.subscriptions())
	}
	return nil
}

func (in interest) remove(c *client, name string) {
	mine, all := *in.mine(c), in.all(c.server)
	if sub := mine[name]; sub != nil {
		c.tx.Unsubscribe(sub)
		c.letGo(name)
		delete(mine, name)
		if all[name]--; all[name] == 0 {
			delete(all, name)
		}
	}
}

func (c *client) unsubscribeAll() {
	for _, in := range []interest{channels, patterns} {
		for name := range *in.mine(c) {
			in.remove(c, name)
		}
	}
}

func pubsubChannels(c *client, args [][]byte) error {
	if len(args) > 3 {
		return subcommandSyntax(args)
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(c.server.channels)), func(name string) bool { return !c.conn.User().Hears(name) })
	if len(args) == 3 {
		if err := checkPattern(args[2]); err != nil {
			return err
		}
		names = matching(names, string(args[2]))
	}
	c.out.Strings(names)
	return nil
}

func pubsubNumSub(c *client, args [][]byte) error {
	c.out.Array(2 * len(args[2:]))
	for _, name := range args[2:] {
		if err := c.conn.User().MaySubscribe(broker.SubscribeOptions{Subject: string(name)}); err != nil {
			return err
		}
		c.out.Bytes(name).Count(c.server.channels[string(name)])
	}
	return nil
}

func pubsubNumPat(c *client, _ [][]byte) error {
	c.out.Count(len(c.server.patterns))
	return nil
}
