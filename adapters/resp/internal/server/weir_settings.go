package server

import (
	"strconv"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

// change applies pairs of names and values to a policy or a retention.
func change[T any](table settings.Table[T], into *T, pairs [][]byte) error {
	if len(pairs)%2 != 0 {
		return failf("ERR %.100q has no value", pairs[len(pairs)-1])
	}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		if err := table.Set(into, string(pairs[0]), string(pairs[1])); err != nil {
			return err
		}
	}
	return nil
}

// show writes a policy or a retention, in the form that change accepts.
func show[T any](out *reply, table settings.Table[T], of *T) {
	out.Map(len(table))
	for _, key := range table {
		out.String(key.Name)
		switch value := key.Get(of).(type) {
		case int64:
			out.Int(value)
		case bool:
			out.Bool(value)
		case string:
			out.String(value)
		case []int64:
			var text []byte
			for _, n := range value {
				text = strconv.AppendInt(append(text, ','), n, 10)
			}
			out.Bytes(text[min(len(text), 1):])
		}
	}
}

// policyOf returns the policy of the group in arguments 2 and 3.
func (c *client) policyOf(args [][]byte) (stream, group string, p core.Policy, err error) {
	if stream, group, err = c.groupOf(args[1:]); err == nil {
		p, err = c.tx.Policy(stream, group)
	}
	return stream, group, p, err
}

func weirPolicyGet(c *client, args [][]byte) error {
	_, _, p, err := c.policyOf(args)
	show(c.out, settings.Policy, &p)
	return err
}

func weirPolicySet(c *client, args [][]byte) error {
	stream, group, p, err := c.policyOf(args)
	if err == nil {
		err = change(settings.Policy, &p, args[4:])
	}
	if err != nil {
		return err
	}
	c.out.OK()
	return c.tx.SetPolicy(stream, group, p)
}

func weirPolicyClear(c *client, args [][]byte) error {
	stream, group, err := c.groupOf(args[1:])
	if err != nil {
		return err
	}
	c.out.OK()
	return c.tx.SetPolicy(stream, group, core.Policy{})
}

func weirRetentionGet(c *client, args [][]byte) error {
	r, err := c.tx.Retention(c.str(args[2]))
	show(c.out, settings.Retention, &r)
	return orNoSuchKey(err)
}

func weirRetentionSet(c *client, args [][]byte) error {
	r, err := c.tx.Retention(c.str(args[2]))
	if err == nil {
		err = change(settings.Retention, &r, args[3:])
	}
	if err != nil {
		return orNoSuchKey(err)
	}
	c.out.OK()
	return c.tx.SetRetention(c.str(args[2]), r)
}

func weirRetentionClear(c *client, args [][]byte) error {
	c.out.OK()
	return orNoSuchKey(c.tx.SetRetention(c.str(args[2]), core.Retention{}))
}

func weirInfo(c *client, args [][]byte) error {
	groups, err := c.tx.Groups(c.str(args[1]))
	if err != nil {
		return orNoSuchKey(err)
	}
	info, err := c.tx.Stream(c.str(args[1]))
	c.out.Map(3).String("length").Int(info.Len).String("delayed").Int(info.Delayed).String("groups").Array(len(groups))
	for _, g := range groups {
		c.out.Map(7 + int(min(g.Abandoned, 1)+min(g.TrimmedUnread, 1))).String("name").String(g.Name).String("lag").Int(g.Lag).String("held").Int(g.Held).String("pending").Count(g.Pending)
		c.out.String("due").Count(g.Due).String("waiting").Count(g.Waiting).String("given_up").Count(g.GivenUp)
		if g.Abandoned > 0 {
			c.out.String("abandoned").Int(g.Abandoned)
		}
		if g.TrimmedUnread > 0 {
			c.out.String("trimmed_unread").Int(g.TrimmedUnread)
		}
	}
	return err
}
