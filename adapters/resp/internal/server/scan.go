package server

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/glob"
)

// maxPattern bounds the time that matching one name can take.
const maxPattern = 1024

func checkPattern(pattern []byte) error {
	if len(pattern) > maxPattern {
		return failf("ERR the pattern has %d bytes, and may have %d", len(pattern), maxPattern)
	}
	return nil
}

func matching(names []string, pattern string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !glob.Match(pattern, name) })
}

func parseCursor(arg []byte) (uint64, error) {
	if cursor, ok := unsigned(arg); ok {
		return cursor, nil
	}
	return 0, failure("ERR invalid cursor")
}

// scanOptions is the options of SCAN, HSCAN and ZSCAN.
type scanOptions struct {
	pattern  string
	count    int64
	typ      *string // in lower case; nil for all
	noValues bool
}

// parseScan reads the options for the elements of that type, or for keys if it is NoKey.
func parseScan(args [][]byte, of core.KeyType) (o scanOptions, err error) {
	for o = (scanOptions{pattern: "*", count: 10}); len(args) > 0 && err == nil; {
		used := 2
		switch {
		case is(args[0], "NOVALUES") && of == core.HashKey:
			o.noValues, used = true, 1
		case is(args[0], "NOVALUES"):
			return o, failure("ERR NOVALUES option can only be used in HSCAN")
		case len(args) < 2:
			return o, errSyntax
		case is(args[0], "MATCH"):
			o.pattern, err = string(args[1]), checkPattern(args[1])
		case is(args[0], "TYPE") && of == core.NoKey:
			o.typ = new(strings.ToLower(string(args[1])))
		case is(args[0], "COUNT"):
			if o.count, err = integer(args[1]); err == nil && o.count < 1 {
				err = errSyntax
			}
		default:
			err = errSyntax
		}
		args = args[used:]
	}
	return o, err
}

// scanKeys looks at about count keys from a cursor on, and returns the next cursor. It works in parts, and passes
// the keys of each to visit, which must not use the Tx.
func (c *client) scanKeys(cursor uint64, count int64, onlyStreams bool, visit func([]core.Key)) (next uint64) {
	for {
		var keys []core.Key
		part := min(count, c.partSize())
		if onlyStreams {
			var names []string
			names, cursor = c.tx.Scan(cursor, part)
			for _, name := range names {
				keys = append(keys, core.Key{Name: name, Type: core.StreamKey})
			}
		} else {
			keys, cursor = c.tx.Keys(cursor, part)
		}
		if count -= part; cursor == 0 || count == 0 {
			c.encode(len(keys), func() { visit(keys) })
			return cursor
		}
		c.tx.Unlocked(func() { visit(keys) })
	}
}

// findKeys is scanKeys that returns the names which match.
func (c *client) findKeys(cursor uint64, o scanOptions) (names []string, next uint64) {
	next = c.scanKeys(cursor, o.count, o.typ != nil && *o.typ == typeNames[core.StreamKey], func(keys []core.Key) {
		for _, key := range keys {
			if (o.typ == nil || *o.typ == typeNames[key.Type]) && glob.Match(o.pattern, key.Name) {
				names = append(names, key.Name)
			}
		}
	})
	return names, next
}

func keys(c *client, args [][]byte) error {
	if err := checkPattern(args[1]); err != nil {
		return err
	}
	names, _ := c.findKeys(0, scanOptions{pattern: string(args[1]), count: math.MaxInt64})
	c.encode(len(names), func() { c.out.Strings(names) })
	return nil
}

func scan(c *client, args [][]byte) error {
	cursor, err := parseCursor(args[1])
	if err != nil {
		return err
	}
	opts, err := parseScan(args[2:], core.NoKey)
	if err != nil {
		return err
	}
	names, next := c.findKeys(cursor, opts)
	c.encode(len(names), func() { c.out.Array(2).String(strconv.FormatUint(next, 10)).Strings(names) })
	return nil
}
