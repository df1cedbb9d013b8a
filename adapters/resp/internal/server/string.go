package server

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"

	"github.com/weirmq/weir/core"
)

func get(c *client, args [][]byte) error {
	data, found, err := c.tx.GetString(string(args[1]))
	c.out.bulkOrNull(data, found)
	return err
}

func getdel(c *client, args [][]byte) error {
	if err := get(c, args); err != nil {
		return err
	}
	c.tx.DeleteValue(string(args[1]))
	return c.tx.Denied()
}

func mget(c *client, args [][]byte) error {
	return c.sendEach(args[1:], func(key []byte) error {
		data, found, err := c.tx.GetString(string(key))
		if c.out.bulkOrNull(data, found); errors.Is(err, core.ErrWrongType) {
			return nil
		}
		return err
	})
}

func strlen(c *client, args [][]byte) error {
	data, _, err := c.tx.GetString(string(args[1]))
	c.out.Count(len(data))
	return err
}

func digest(c *client, args [][]byte) error {
	data, found, err := c.tx.GetString(string(args[1]))
	c.out.bulkOrNull(digestOf(data), found)
	return err
}

// twoIntegers reads the ends of a range.
func twoIntegers(first, last []byte) (start, end int64, _ error) {
	start, badStart := integer(first)
	end, badEnd := integer(last)
	return start, end, cmp.Or(badStart, badEnd)
}

func getrange(c *client, args [][]byte) error {
	start, end, err := twoIntegers(args[2], args[3])
	if err != nil {
		return err
	}
	data, _, err := c.tx.GetString(string(args[1]))
	size := int64(len(data))
	if start < 0 && end < 0 && start > end {
		size = 0
	}
	start, end = max(fromEnd(start, size), 0), min(max(fromEnd(end, size), 0), size-1)
	if start > end {
		start, end = 0, -1
	}
	c.out.bulk(data[start : end+1])
	return err
}

// fromEnd returns the position that an index stands for. A negative one counts from the end.
func fromEnd(index, size int64) int64 {
	if index < 0 {
		return size + index
	}
	return index
}

func appendString(c *client, args [][]byte) error {
	length, err := c.tx.WriteString(string(args[1]), core.AtEnd, args[2])
	c.out.Count(length)
	return err
}

func setrange(c *client, args [][]byte) error {
	offset, err := integer(args[2])
	if err != nil {
		return err
	} else if offset < 0 {
		return failure("ERR offset is out of range")
	}
	key := string(args[1])
	if len(args[3]) == 0 {
		data, _, err := c.tx.Unchecked().GetString(key) // any other write would tell the length too
		c.out.Count(len(data))
		return err
	}
	length, err := c.tx.WriteString(key, offset, args[3])
	c.out.Count(length)
	return err
}

func incr(c *client, args [][]byte) error { return c.addToString(args[1], 1) }
func decr(c *client, args [][]byte) error { return c.addToString(args[1], -1) }

func incrby(c *client, args [][]byte) error {
	n, err := integer(args[2])
	if err != nil {
		return err
	}
	return c.addToString(args[1], n)
}

func decrby(c *client, args [][]byte) error {
	n, err := integer(args[2])
	if err != nil {
		return err
	} else if n == math.MinInt64 {
		return failure("ERR decrement would overflow")
	}
	return c.addToString(args[1], -n)
}

func (c *client) addToString(name []byte, n int64) error {
	return c.updateString(string(name), func(old []byte) ([]byte, error) { return c.addInteger(old, n, errInteger) })
}

func incrbyfloat(c *client, args [][]byte) error {
	return c.updateString(string(args[1]), func(old []byte) ([]byte, error) {
		n, err := parseLong(args[2], errFloat)
		if err != nil {
			return nil, err
		}
		return c.addFloat(old, n, errFloat)
	})
}

// updateString replaces a string by what update makes of it, and keeps its expiry. A missing string counts as 0.
func (c *client) updateString(key string, update func(old []byte) ([]byte, error)) error {
	data, found, err := c.tx.GetString(key)
	if !found {
		data = []byte("0")
	}
	if err == nil {
		data, err = update(data)
	}
	if err != nil {
		return err
	}
	return c.tx.SetString(key, data, core.StringOptions{KeepExpiry: true})
}

// addInteger answers with the sum of a counter and n, and returns it as text. invalid is for a counter that is no integer.
func (c *client) addInteger(counter []byte, n int64, invalid failure) ([]byte, error) {
	old, err := integerOr(counter, invalid)
	if err == nil && (old+n < old) != (n < 0) {
		err = failure("ERR increment or decrement would overflow")
	}
	c.out.Int(old + n)
	return strconv.AppendInt(nil, old+n, 10), err
}

// addFloat is addInteger for floats.
func (c *client) addFloat(counter []byte, n *big.Float, invalid failure) ([]byte, error) {
	old, err := parseLong(counter, invalid)
	if err != nil {
		return nil, err
	}
	sum := addLong(old, n)
	if sum == nil {
		return nil, failure("ERR increment would produce NaN or Infinity")
	}
	text := formatLong(sum)
	c.out.Bytes(text)
	return text, nil
}
