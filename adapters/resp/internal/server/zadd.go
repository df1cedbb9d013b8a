package server

import (
	"math"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

type zaddOptions struct{ nx, xx, gt, lt, changed, increment bool }

func zadd(c *client, args [][]byte) error    { return c.addMembers(args, zaddOptions{}) }
func zincrby(c *client, args [][]byte) error { return c.addMembers(args, zaddOptions{increment: true}) }

// parse reads the options, and returns the members that follow them.
func (o *zaddOptions) parse(args [][]byte) (members []core.Element, err error) {
	for len(args) > 0 && o.parseFlag(args[0]) {
		args = args[1:]
	}
	switch {
	case len(args) == 0 || len(args)%2 != 0:
		return nil, errSyntax
	case o.nx && o.xx:
		return nil, failure("ERR XX and NX options at the same time are not compatible")
	case countTrue(o.nx, o.gt, o.lt) > 1:
		return nil, failure("ERR GT, LT, and/or NX options at the same time are not compatible")
	case o.increment && len(args) > 2:
		return nil, failure("ERR INCR option supports a single increment-element pair")
	}
	members = make([]core.Element, len(args)/2)
	for i := 0; i < len(members) && err == nil; i++ {
		members[i].Name = args[2*i+1]
		members[i].Score, err = parseScore(args[2*i])
	}
	return members, err
}

func (o *zaddOptions) parseFlag(arg []byte) bool {
	flags := [...]*bool{&o.nx, &o.xx, &o.gt, &o.lt, &o.changed, &o.increment}
	for i, word := range [...]string{"NX", "XX", "GT", "LT", "CH", "INCR"} {
		if is(arg, word) {
			*flags[i] = true
			return true
		}
	}
	return false
}

// allows reports whether a member may go from one score to another. found says that it has a score.
func (o *zaddOptions) allows(from, to float64, found bool) bool {
	if !found {
		return !o.xx
	}
	return !o.nx && (!o.gt || to > from) && (!o.lt || to < from)
}

func (c *client) addMembers(args [][]byte, o zaddOptions) error {
	members, err := o.parse(args[2:])
	if err != nil {
		return err
	}
	key := string(args[1])
	set, err := c.tx.Unchecked().Collection(key, core.SortedSetKey) // only an increment tells a score
	if err != nil {
		return err
	} else if o.increment {
		return c.incrementMember(key, set, members[0], &o)
	}
	changes, count := members[:0], 0
	latest := map[string]float64{} // a member may be named twice
	for _, m := range members {
		old, found := latest[string(m.Name)]
		if !found {
			e, stored := set.Get(m.Name)
			old, found = e.Score, stored
		}
		if !o.allows(old, m.Score, found) || found && old == m.Score {
			continue
		}
		changes, count = append(changes, m), count+countTrue(!found || o.changed)
		if len(members) > 1 {
			latest[string(m.Name)] = m.Score
		}
	}
	c.out.Count(count)
	return c.tx.SetScores(key, changes)
}

func (c *client) incrementMember(key string, set core.Collection, m core.Element, o *zaddOptions) error {
	if err := c.tx.May(broker.Read, key); err != nil {
		return err
	}
	old, found := set.Get(m.Name)
	if found {
		m.Score += old.Score
	}
	if math.IsNaN(m.Score) && !o.nx {
		return failure("ERR resulting score is not a number (NaN)")
	} else if !o.allows(old.Score, m.Score, found) {
		c.out.Null()
		return nil
	} else if c.out.Double(m.Score); found && m.Score == old.Score {
		return nil
	}
	return c.tx.SetScores(key, []core.Element{m})
}
