package server

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/zeebo/xxh3"

	"github.com/weirmq/weir/core"
)

// setOptions is the options of SET. GETEX and MSETEX take some of them.
type setOptions struct {
	nx, xx, get bool
	compare     string // IFEQ, IFNE, IFDEQ, IFDNE or empty
	compared    []byte
	expiry      string // EX, PX, EXAT, PXAT, KEEPTTL, PERSIST or empty
	time        []byte
}

// These are the options that each command takes.
var (
	timeWords    = []string{"EX", "PX", "EXAT", "PXAT"}
	compareWords = []string{"IFEQ", "IFNE", "IFDEQ", "IFDNE"}
	getexWords   = append([]string{"PERSIST"}, timeWords...)
	msetexWords  = append([]string{"NX", "XX", "KEEPTTL"}, timeWords...)
	setWords     = append(append([]string{"GET"}, msetexWords...), compareWords...)
)

// oneOf returns the word that arg equals, or "".
func oneOf(arg []byte, words []string) string {
	for _, word := range words {
		if is(arg, word) {
			return word
		}
	}
	return ""
}

// parse reads options. As in Redis, one may be repeated.
func (o *setOptions) parse(args [][]byte, words []string) error {
	for ; len(args) > 0; args = args[1:] {
		switch word := oneOf(args[0], words); {
		case word == "NX" && !o.xx:
			o.nx = true
		case word == "XX" && !o.nx:
			o.xx = true
		case word == "GET":
			o.get = true
		case word == "" || word == "NX" || word == "XX":
			return errSyntax
		case word[0] == 'I' && len(args) > 1 && !o.nx && !o.xx && (o.compare == "" || o.compare == word):
			o.compare, o.compared, args = word, args[1], args[1:]
		case word[0] == 'I' || o.expiry != "" && o.expiry != word:
			return errSyntax
		case word == "KEEPTTL" || word == "PERSIST":
			o.expiry = word
		case len(args) > 1:
			o.expiry, o.time, args = word, args[1], args[1:]
		default:
			return errSyntax
		}
	}
	return nil
}

// expiryAt returns the expiry that the options give. name is the command's.
func (o *setOptions) expiryAt(now int64, name []byte) (opts core.StringOptions, _ error) {
	if o.expiry == "" || o.expiry == "KEEPTTL" || o.expiry == "PERSIST" {
		return core.StringOptions{KeepExpiry: o.expiry == "KEEPTTL"}, nil
	}
	unit := int64(1)
	if o.expiry[0] == 'E' {
		unit = 1000
	}
	if len(o.expiry) > len("EX") {
		now = 0
	}
	n, err := integer(o.time)
	if err == nil && (n <= 0 || n > (math.MaxInt64-now)/unit) {
		err = failf("ERR invalid expire time in '%s' command", bytes.ToLower(name))
	}
	return core.StringOptions{ExpiresAt: now + n*unit}, err
}

func digestOf(data []byte) []byte { return fmt.Appendf(nil, "%016x", xxh3.Hash(data)) }

// matches reports whether a string, which may be missing, meets a condition such as IFEQ.
func (o *setOptions) matches(data []byte, found bool) (bool, error) {
	equal := found && bytes.Equal(data, o.compared)
	if found && o.compare[2] == 'D' {
		if len(o.compared) != 16 {
			return false, failure("ERR must be exactly 16 hexadecimal characters")
		}
		equal = bytes.EqualFold(digestOf(data), o.compared)
	}
	return equal == (o.compare == "IFEQ" || o.compare == "IFDEQ"), nil
}

func set(c *client, args [][]byte) error {
	var opts setOptions
	if err := opts.parse(args[3:], setWords); err != nil {
		return err
	}
	return c.set(args, args[2], &opts)
}

// setex returns the handler of SETEX or PSETEX.
func setex(expiry string) handler {
	return func(c *client, args [][]byte) error {
		return c.set(args, args[3], &setOptions{expiry: expiry, time: args[2]})
	}
}

func getset(c *client, args [][]byte) error { return c.set(args, args[2], &setOptions{get: true}) }

func (c *client) set(args [][]byte, data []byte, o *setOptions) error {
	key := string(args[1])
	opts, err := o.expiryAt(c.tx.Now(), args[0])
	var old []byte
	var found bool
	if err == nil && (o.get || o.compare != "") {
		old, found, err = c.tx.GetString(key)
	}
	allowed := !o.nx && !o.xx || o.xx == c.taken(key)
	if err == nil && allowed && o.compare != "" {
		allowed, err = o.matches(old, found)
	}
	if err == nil && allowed {
		err = c.tx.SetString(key, data, opts)
	}
	if o.get || !allowed {
		c.out.bulkOrNull(old, found && o.get)
	} else {
		c.out.OK()
	}
	return err
}

// taken reports whether a stream or value has a name. It is for a command that writes there.
func (c *client) taken(key string) bool { return c.typeOf(key) != core.NoKey }

func mset(c *client, args [][]byte) error {
	if len(args)%2 == 0 {
		return wrongArity("mset")
	}
	c.out.OK()
	return c.tx.SetStrings(args[1:], core.StringOptions{})
}

// msetnx is SETNX too.
func msetnx(c *client, args [][]byte) error {
	if len(args)%2 == 0 {
		return wrongArity("msetnx")
	}
	return c.setAll(args[1:], &setOptions{nx: true}, core.StringOptions{})
}

func msetex(c *client, args [][]byte) error {
	n, err := atLeast(args[1], 1, "ERR invalid numkeys value")
	if err != nil || n > math.MaxInt32 {
		return failure("ERR invalid numkeys value")
	} else if n > int64(len(args)-2)/2 {
		return failure("ERR wrong number of key-value pairs")
	}
	var o setOptions
	if err := o.parse(args[2+2*n:], msetexWords); err != nil {
		return err
	}
	opts, err := o.expiryAt(c.tx.Now(), args[0])
	if err != nil {
		return err
	}
	return c.setAll(args[2:2+2*n], &o, opts)
}

// setAll sets strings unless NX or XX rules out one of them, and answers whether it did.
func (c *client) setAll(pairs [][]byte, o *setOptions, opts core.StringOptions) error {
	for i := 0; i < len(pairs) && (o.nx || o.xx); i += 2 {
		if c.taken(string(pairs[i])) == o.nx {
			c.out.Int(0)
			return nil
		}
	}
	c.out.Int(1)
	return c.tx.SetStrings(pairs, opts)
}

func getex(c *client, args [][]byte) error {
	var o setOptions
	if err := o.parse(args[2:], getexWords); err != nil {
		return err
	}
	key := string(args[1])
	data, found, err := c.tx.GetString(key)
	if c.out.bulkOrNull(data, found); !found {
		return err
	}
	opts, err := o.expiryAt(c.tx.Now(), args[0])
	if o.expiry == "PERSIST" {
		c.tx.PersistValue(key)
	} else if err == nil && o.expiry != "" {
		c.tx.ExpireValue(key, opts.ExpiresAt)
	}
	return cmp.Or(err, c.tx.Denied())
}

func delex(c *client, args [][]byte) error {
	if len(args) == 2 {
		return del(c, args)
	} else if len(args) != 4 {
		return wrongArity("delex")
	}
	key, o := string(args[1]), setOptions{compare: oneOf(args[2], compareWords), compared: args[3]}
	data, found, err := c.tx.GetString(key)
	switch {
	case errors.Is(err, core.ErrWrongType):
		return failure("ERR Key should be of string type if conditions are specified")
	case found && o.compare == "":
		return failure("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
	case found:
		found, err = o.matches(data, true)
	}
	c.out.Bool(found && c.tx.DeleteValue(key))
	return cmp.Or(err, c.tx.Denied())
}
