package server

import "github.com/weirmq/weir/core"

func (c *client) hash(key []byte) (core.Collection, error) {
	return c.tx.Collection(string(key), core.HashKey)
}

// field returns the field that argument 2 names, of the hash in argument 1.
func (c *client) field(args [][]byte) (value []byte, found bool, _ error) {
	hash, err := c.hash(args[1])
	e, found := hash.Get(args[2])
	return e.Value, found, err
}

func hset(c *client, args [][]byte) error {
	if len(args)%2 != 0 {
		return wrongArity("hset")
	}
	added, err := c.tx.SetFields(string(args[1]), args[2:])
	c.out.Count(added)
	return err
}

func hmset(c *client, args [][]byte) error {
	if len(args)%2 != 0 {
		return wrongArity("hmset")
	}
	_, err := c.tx.SetFields(string(args[1]), args[2:])
	c.out.OK()
	return err
}

func hsetnx(c *client, args [][]byte) error {
	hash, _ := c.tx.Unchecked().Collection(string(args[1]), core.HashKey) // hset meets any error again
	if _, found := hash.Get(args[2]); found {
		c.out.Int(0)
		return nil
	}
	return hset(c, args)
}

func hget(c *client, args [][]byte) error {
	value, found, err := c.field(args)
	c.out.bulkOrNull(value, found)
	return err
}

func hexists(c *client, args [][]byte) error {
	_, found, err := c.field(args)
	c.out.Bool(found)
	return err
}

func hstrlen(c *client, args [][]byte) error {
	value, _, err := c.field(args)
	c.out.Count(len(value))
	return err
}

func hmget(c *client, args [][]byte) error {
	hash, err := c.hash(args[1])
	if err != nil {
		return err
	}
	return c.sendEach(args[2:], func(name []byte) error {
		e, found := hash.Get(name)
		c.out.bulkOrNull(e.Value, found)
		return nil
	})
}

func hgetall(c *client, args [][]byte) error {
	hash, err := c.hash(args[1])
	c.out.Map(hash.Len())
	c.out.elements(hash.All(), showName|showValue)
	return err
}

// listFields returns the handler of HKEYS or HVALS.
func listFields(form elementForm) handler {
	return func(c *client, args [][]byte) error {
		hash, err := c.hash(args[1])
		c.out.elementList(hash.All(), form)
		return err
	}
}

func hgetdel(c *client, args [][]byte) error {
	hash, err := c.hash(args[1])
	if err != nil {
		return err
	} else if !is(args[2], "FIELDS") {
		return failure("ERR Mandatory argument FIELDS is missing or not at the right position")
	} else if n, err := atLeast(args[3], 1, "ERR Number of fields must be a positive integer"); err != nil {
		return err
	} else if n != int64(len(args)-4) {
		return failure("ERR The `numfields` parameter must match the number of arguments")
	}
	sent := map[string]bool{}
	err = c.sendEach(args[4:], func(name []byte) error {
		e, found := hash.Get(name)
		c.out.bulkOrNull(e.Value, found && !sent[string(name)])
		sent[string(name)] = true
		return nil
	})
	if err == nil {
		_, err = c.tx.RemoveElements(string(args[1]), core.HashKey, args[4:])
	}
	return err
}

func hincrby(c *client, args [][]byte) error {
	n, err := integer(args[3])
	if err != nil {
		return err
	}
	return c.updateField(args, func(old []byte) ([]byte, error) { return c.addInteger(old, n, "ERR hash value is not an integer") })
}

func hincrbyfloat(c *client, args [][]byte) error {
	n, err := parseLong(args[3], errFloat)
	if err != nil {
		return err
	} else if n.IsInf() {
		return failure("ERR value is NaN or Infinity")
	}
	return c.updateField(args, func(old []byte) ([]byte, error) { return c.addFloat(old, n, "ERR hash value is not a float") })
}

// updateField replaces a field by what update makes of it. A missing field counts as 0.
func (c *client) updateField(args [][]byte, update func(old []byte) ([]byte, error)) error {
	value, found, err := c.field(args)
	if !found {
		value = []byte("0")
	}
	if err == nil {
		value, err = update(value)
	}
	if err == nil {
		_, err = c.tx.SetFields(string(args[1]), [][]byte{args[2], value})
	}
	return err
}
