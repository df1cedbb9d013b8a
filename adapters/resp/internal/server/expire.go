package server

import (
	"bytes"
	"math"

	"github.com/weirmq/weir/core"
)

// expire returns the handler of a command such as EXPIRE. unit is the milliseconds in one unit of the command's time.
// A relative time counts from now.
func expire(unit int64, relative bool) handler {
	return func(c *client, args [][]byte) error {
		allowed, err := parseExpireCondition(args[3:])
		if err != nil {
			return err
		}
		at, err := integer(args[2])
		if err != nil {
			return err
		}
		var base int64
		if relative {
			base = c.tx.Now()
		}
		if at > (math.MaxInt64-base)/unit || at < math.MinInt64/unit {
			return failf("ERR invalid expire time in '%s' command", bytes.ToLower(args[0]))
		}
		key := c.tx.Key(c.str(args[1]))
		at = at*unit + base
		if key.Type == core.NoKey || !allowed(key.ExpiresAt, at) {
			c.out.Int(0)
			return nil
		} else if c.out.Int(1); key.Type == core.StreamKey {
			return c.tx.Expire(key.Name, at)
		}
		c.tx.ExpireValue(key.Name, at)
		return c.tx.Denied()
	}
}

// parseExpireCondition returns a function that reports whether an expiry may be replaced. An expiry of 0 means none.
func parseExpireCondition(args [][]byte) (func(was, to int64) bool, error) {
	var nx, xx, gt, lt bool
	for _, arg := range args {
		switch {
		case is(arg, "NX"):
			nx = true
		case is(arg, "XX"):
			xx = true
		case is(arg, "GT"):
			gt = true
		case is(arg, "LT"):
			lt = true
		default:
			return nil, failf("ERR Unsupported option %.128s", arg)
		}
	}
	if nx && (xx || gt || lt) {
		return nil, failure("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if gt && lt {
		return nil, failure("ERR GT and LT options at the same time are not compatible")
	}
	return func(was, to int64) bool {
		if was == 0 {
			return !xx && !gt
		}
		return !nx && (!gt || to > was) && (!lt || to < was)
	}, nil
}

// ttl returns the handler of a command that reports an expiry, such as TTL. The parameters are those of expire.
func ttl(unit int64, relative bool) handler {
	return func(c *client, args [][]byte) error {
		switch info := c.tx.Key(c.str(args[1])); {
		case info.Type == core.NoKey:
			c.out.Int(-2)
		case info.ExpiresAt == 0:
			c.out.Int(-1)
		default:
			if relative {
				info.ExpiresAt -= c.tx.Now()
			}
			c.out.Int(int64((uint64(info.ExpiresAt) + uint64(unit/2)) / uint64(unit)))
		}
		return nil
	}
}

func persist(c *client, args [][]byte) error {
	key := c.str(args[1])
	c.out.Bool(c.tx.PersistValue(key) || c.typeOf(key) == core.StreamKey && c.tx.Persist(key))
	return c.tx.Denied()
}
