package server

import (
	"bytes"
	"cmp"

	"github.com/weirmq/weir/core"
)

func (c *client) sortedSet(key []byte) (core.Collection, error) {
	return c.tx.Collection(string(key), core.SortedSetKey)
}

func (c *client) sendScore(set core.Collection, name []byte) {
	if m, found := set.Get(name); found {
		c.out.Double(m.Score)
	} else {
		c.out.Null()
	}
}

func zscore(c *client, args [][]byte) error {
	set, err := c.sortedSet(args[1])
	c.sendScore(set, args[2])
	return err
}

func zmscore(c *client, args [][]byte) error {
	set, err := c.sortedSet(args[1])
	c.out.Array(len(args) - 2)
	for _, name := range args[2:] {
		c.sendScore(set, name)
	}
	return err
}

// zrank returns the handler of ZRANK or ZREVRANK.
func zrank(reverse bool) handler {
	return func(c *client, args [][]byte) error {
		withScore := len(args) == 4
		if len(args) > 4 {
			return wrongArity(string(bytes.ToLower(args[0])))
		} else if withScore && !is(args[3], "WITHSCORE") {
			return errSyntax
		}
		set, err := c.sortedSet(args[1])
		m, found := set.Get(args[2])
		if !found && withScore {
			c.out.NullArray()
			return err
		} else if !found {
			c.out.Null()
			return err
		}
		rank := set.Rank(m)
		if reverse {
			rank = set.Len() - 1 - rank
		}
		if withScore {
			c.out.Array(2).Count(rank)
			c.out.Double(m.Score)
		} else {
			c.out.Count(rank)
		}
		return nil
	}
}

// rangeBy says what the ends of a range of members are.
type rangeBy uint8

const (
	byOption rangeBy = iota // for ZRANGE, whose options say
	byRank
	byScore
	byLex
)

// span returns the ranks from <= i < to of the members in a range.
type span func(set core.Collection) (from, to int)

// parseSpan reads the ends of a range. With reverse, the highest member comes first, as does the higher end.
func parseSpan(by rangeBy, first, last []byte, reverse bool) (span, error) {
	if by == byRank {
		start, end, err := twoIntegers(first, last)
		return func(set core.Collection) (from, to int) {
			size := int64(set.Len())
			start, end := min(max(fromEnd(start, size), 0), size), min(fromEnd(end, size), size-1)
			if end = max(end+1, start); reverse {
				start, end = size-end, size-start
			}
			return int(start), int(end)
		}, err
	}
	parse := parseScoreBound
	if by == byLex {
		parse = parseLexBound
	}
	if reverse {
		first, last = last, first
	}
	low, badLow := parse(first)
	high, badHigh := parse(last)
	return func(set core.Collection) (from, to int) {
		from = set.Search(func(m core.Element) bool { order := low.compare(m); return order > 0 || order == 0 && !low.exclusive })
		to = set.Search(func(m core.Element) bool { order := high.compare(m); return order > 0 || order == 0 && high.exclusive })
		return from, max(from, to)
	}, cmp.Or(badLow, badHigh)
}

// bound is one end of a range by score or by name.
type bound struct {
	compare   func(core.Element) int // is positive for a member above the bound
	exclusive bool
}

// parseScoreBound is more lenient than parseScore, as in Redis.
func parseScoreBound(arg []byte) (bound, error) {
	arg, exclusive := bytes.CutPrefix(arg, []byte("("))
	score, _, ok := strtod(bytes.TrimLeft(arg, " \t\n\v\f\r"))
	if !ok && len(arg) > 0 {
		return bound{}, failure("ERR min or max is not a float")
	}
	return bound{func(m core.Element) int { return cmp.Compare(m.Score, score) }, exclusive}, nil
}

func parseLexBound(arg []byte) (bound, error) {
	switch {
	case string(arg) == "-":
		return bound{compare: func(core.Element) int { return 1 }}, nil
	case string(arg) == "+":
		return bound{compare: func(core.Element) int { return -1 }}, nil
	case len(arg) == 0 || arg[0] != '(' && arg[0] != '[':
		return bound{}, failure("ERR min or max not valid string range item")
	}
	return bound{func(m core.Element) int { return bytes.Compare(m.Name, arg[1:]) }, arg[0] == '('}, nil
}

// zcount returns the handler of ZCOUNT or ZLEXCOUNT.
func zcount(by rangeBy) handler {
	return func(c *client, args [][]byte) error {
		ranks, err := parseSpan(by, args[2], args[3], false)
		if err != nil {
			return err
		}
		set, err := c.sortedSet(args[1])
		from, to := ranks(set)
		c.out.Count(to - from)
		return err
	}
}

type zrangeOptions struct {
	by            rangeBy
	reverse       bool
	form          elementForm
	offset, limit int64
}

func (o *zrangeOptions) parse(args [][]byte) (err error) {
	for chooses := o.by == byOption; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case is(args[0], "WITHSCORES"):
			o.form |= showScore
		case is(args[0], "LIMIT") && len(args) > 2:
			o.offset, o.limit, err = twoIntegers(args[1], args[2])
			args = args[2:]
		case is(args[0], "REV") && chooses && !o.reverse:
			o.reverse = true
		case is(args[0], "BYSCORE") && o.by == byOption:
			o.by = byScore
		case is(args[0], "BYLEX") && o.by == byOption:
			o.by = byLex
		default:
			err = errSyntax
		}
	}
	switch o.by = cmp.Or(o.by, byRank); {
	case err != nil:
	case o.by == byRank && o.limit != -1:
		err = failure("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case o.by == byRank:
		o.offset = 0
	case o.by == byLex && o.form != showName:
		err = failure("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	return err
}

// zrange returns the handler of ZRANGE, or of one of its older forms.
func zrange(by rangeBy, reverse bool) handler {
	return func(c *client, args [][]byte) error {
		o := zrangeOptions{by: by, reverse: reverse, form: showName, limit: -1}
		if err := o.parse(args[4:]); err != nil {
			return err
		}
		ranks, err := parseSpan(o.by, args[2], args[3], o.reverse)
		if err != nil {
			return err
		}
		set, err := c.sortedSet(args[1])
		from, to := ranks(set)
		skipped := to - from
		if o.offset >= 0 {
			skipped = int(min(o.offset, int64(skipped)))
		}
		n := to - from - skipped
		if o.limit >= 0 {
			n = int(min(o.limit, int64(n)))
		}
		if from += skipped; o.reverse {
			from = to - skipped - n
		}
		c.out.elementList(set.Range(from, from+n, o.reverse), c.out.paired(o.form))
		return err
	}
}
