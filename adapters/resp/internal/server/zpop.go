package server

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// removeMembers removes members that have just been read from a sorted set of that size. It works in parts.
// A member that has been changed in between stays.
func removeMembers(tx *broker.Tx, key string, size int, members core.Elements, part int64) (n int, _ error) {
	if members.Len() == size && size > 0 {
		tx.DeleteValue(key)
		return size, tx.Denied()
	}
	var names [][]byte
	set, _ := tx.Unchecked().Collection(key, core.SortedSetKey) // the caller has just read it
	seen := 0
	for m := range members.All() {
		if now, found := set.Get(m.Name); found && now.Score == m.Score {
			names = append(names, m.Name)
		}
		if seen++; int64(seen)%part != 0 && seen < members.Len() {
			continue
		} else if _, err := tx.RemoveElements(key, core.SortedSetKey, names); err != nil && len(names) > 0 {
			return n, err
		}
		if n, names = n+len(names), names[:0]; seen < members.Len() {
			tx.Unlocked(nil)
			set, _ = tx.Unchecked().Collection(key, core.SortedSetKey) // one that has been replaced has no members
		}
	}
	return n, nil
}

// zremrange returns the handler of a command such as ZREMRANGEBYRANK.
func zremrange(by rangeBy) handler {
	return func(c *client, args [][]byte) error {
		ranks, err := parseSpan(by, args[2], args[3], false)
		if err != nil {
			return err
		}
		key := string(args[1])
		set, err := c.tx.Unchecked().Collection(key, core.SortedSetKey) // the reply tells no member
		if err != nil {
			return err
		}
		from, to := ranks(set)
		n, err := removeMembers(c.tx, key, set.Len(), set.Range(from, to, false), c.partSize())
		c.out.Count(n)
		return err
	}
}

// popRequest is a command that takes members from the first of its keys that has any. It refers to nothing in the
// connection's buffer, so it can be tried again later.
type popRequest struct {
	keys    []string
	highest bool
	count   int64
	listed  bool // the reply lists the members, as that of ZMPOP does
}

// pop takes members from one sorted set. It works in parts of that size, each of which takes the members that are
// first by then. If a later part fails, the result has what has been taken, and the client's next call meets the error.
func (r *popRequest) pop(tx *broker.Tx, key string, part int64) (core.Elements, error) {
	var taken []core.Element
	for left := r.count; ; tx.Unlocked(nil) {
		members, err := r.popPart(tx, key, left, part)
		left -= int64(members.Len())
		done := left == 0 || int64(members.Len()) != part
		if done && taken == nil {
			return members, err
		} else if taken = slices.AppendSeq(taken, members.All()); done {
			return core.ElementsOf(taken), nil
		}
	}
}

// popPart takes count members, or only part of them. It takes a whole set at once, since that costs nothing.
func (r *popRequest) popPart(tx *broker.Tx, key string, count, part int64) (core.Elements, error) {
	set, err := tx.Collection(key, core.SortedSetKey)
	from, n := 0, set.Len()
	if count < int64(n) {
		n = int(min(count, part))
	}
	if n == 0 {
		return core.Elements{}, err
	} else if r.highest {
		from = set.Len() - n
	}
	members := set.Range(from, from+n, r.highest)
	if _, err := removeMembers(tx, key, set.Len(), members, part); err != nil {
		return core.Elements{}, err
	}
	return members, nil
}

// try writes the reply to out, unless every set is empty. A blocked command passes over keys of another type.
func (r *popRequest) try(tx *broker.Tx, out *reply, part int64, blocked bool) (answered bool, _ error) {
	for _, key := range r.keys {
		members, err := r.pop(tx, key, part)
		switch {
		case err != nil && (!blocked || !errors.Is(err, core.ErrWrongType)):
			return false, err
		case members.Len() == 0:
			continue
		case r.listed:
			out.Array(2).String(key)
			out.elementList(members, showName|showScore|inPairs)
		default:
			out.Array(3).String(key)
			out.elements(members, showName|showScore)
		}
		return true, nil
	}
	return false, nil
}

// zpop returns the handler of ZPOPMIN or ZPOPMAX.
func zpop(highest bool) handler {
	return func(c *client, args [][]byte) (err error) {
		r, form := popRequest{highest: highest, count: 1}, showName|showScore
		if len(args) > 3 {
			return errSyntax
		} else if len(args) == 3 {
			if r.count, err = atLeast(args[2], 0, "ERR value is out of range, must be positive"); err != nil {
				return err
			}
			form = c.out.paired(form)
		}
		members, err := r.pop(c.tx, string(args[1]), c.partSize())
		c.out.elementList(members, form)
		return err
	}
}

// bzpop returns the handler of BZPOPMIN or BZPOPMAX.
func bzpop(highest bool) handler {
	return func(c *client, args [][]byte) error {
		timeout, err := parseSeconds(args[len(args)-1], c.tx.Now())
		if err != nil {
			return err
		}
		return c.startPop(&popRequest{highest: highest, count: 1}, args[1:len(args)-1], true, timeout)
	}
}

func zmpop(c *client, args [][]byte) error {
	r, keys, err := parseMultiPop(args[1:])
	if err != nil {
		return err
	}
	return c.startPop(r, keys, false, 0)
}

func bzmpop(c *client, args [][]byte) error {
	r, keys, err := parseMultiPop(args[2:])
	timeout, badTimeout := parseSeconds(args[1], c.tx.Now())
	if err := cmp.Or(err, badTimeout); err != nil {
		return err
	}
	return c.startPop(r, keys, true, timeout)
}

// parseMultiPop reads: numkeys key... <MIN | MAX> [COUNT count].
func parseMultiPop(args [][]byte) (_ *popRequest, keys [][]byte, _ error) {
	n, err := atLeast(args[0], 1, "ERR numkeys should be greater than 0")
	if err != nil {
		return nil, nil, err
	} else if n > int64(len(args)-2) || !is(args[1+n], "MIN") && !is(args[1+n], "MAX") {
		return nil, nil, errSyntax
	}
	r, rest := &popRequest{highest: is(args[1+n], "MAX"), count: 1, listed: true}, args[2+n:]
	if len(rest) > 1 && is(rest[0], "COUNT") {
		r.count, err = atLeast(rest[1], 1, "ERR count should be greater than 0")
		rest = rest[2:]
	}
	if err == nil && len(rest) > 0 {
		err = errSyntax
	}
	return r, args[1 : 1+n], err
}

// parseSeconds reads a timeout in seconds, and returns it in milliseconds, rounded up.
func parseSeconds(arg []byte, now int64) (int64, error) {
	seconds, err := parseLong(arg, "ERR timeout is not a float or out of range")
	if err != nil {
		return 0, err
	}
	ms, _ := seconds.Mul(seconds, big.NewFloat(1000)).Float64()
	if ms = math.Ceil(ms); ms < 0 {
		return 0, failure("ERR timeout is negative")
	} else if ms >= float64(math.MaxInt64-now) {
		return 0, failure("ERR timeout is out of range")
	}
	return int64(ms), nil
}

func (c *client) startPop(r *popRequest, keys [][]byte, blocks bool, timeout int64) error {
	for _, key := range keys {
		r.keys = append(r.keys, string(key))
	}
	if answered, err := r.try(c.tx, c.out, c.partSize(), false); answered || err != nil {
		return err
	} else if !blocks || c.executing {
		c.out.NullArray()
		return nil
	}
	for _, key := range r.keys {
		if err := cmp.Or(c.tx.Require(broker.Read, key), c.tx.Require(broker.Write, key)); err != nil {
			return err
		}
	}
	b := c.newBlocked()
	b.start(broker.WaitOptions{Streams: r.keys, Pops: true}, timeout, func(tx *broker.Tx) (done bool) {
		if !c.present() {
			return false
		}
		answered, err := r.try(tx, b.out, math.MaxInt64, true)
		if done = answered || err != nil; done {
			b.finish(tx, err)
		}
		return done
	})
	return nil
}
