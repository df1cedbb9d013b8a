package server

import (
	"cmp"
	"math"
	"math/big"
	"slices"

	"github.com/weirmq/weir/core"
)

// increxOptions is the options of INCREX. The numbers are exact for integers too.
type increxOptions struct {
	setOptions
	float, saturate, onlyFirstExpiry bool
	by, least, most                  *big.Float
}

var increxWords = append([]string{"BYINT", "BYFLOAT", "LBOUND", "UBOUND", "SATURATE", "ENX"}, getexWords...)

func (o *increxOptions) parse(args [][]byte) (err error) {
	var least, most []byte
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch word := oneOf(args[0], increxWords); {
		case word == "SATURATE" && !o.saturate:
			o.saturate = true
		case word == "ENX" && !o.onlyFirstExpiry && o.expiry != "PERSIST":
			o.onlyFirstExpiry = true
		case word == "PERSIST" && !o.onlyFirstExpiry && o.expiry == "":
			o.expiry = word
		case len(args) < 2:
			return errSyntax
		case word == "LBOUND" && least == nil:
			least, args = args[1], args[1:]
		case word == "UBOUND" && most == nil:
			most, args = args[1], args[1:]
		case slices.Contains(timeWords, word) && o.expiry == "":
			o.expiry, o.time, args = word, args[1], args[1:]
		case (word == "BYINT" || word == "BYFLOAT") && o.by == nil:
			o.float, args = word == "BYFLOAT", args[1:]
			if o.by, err = o.number(args[0], "Increment"); err == nil && o.by.IsInf() {
				err = failure("ERR BYFLOAT increment cannot be Infinity")
			}
		default:
			return errSyntax
		}
	}
	var badLeast, badMost error
	o.by = cmp.Or(o.by, big.NewFloat(1))
	o.least, badLeast = o.bound(least, "LBOUND", math.MinInt64)
	o.most, badMost = o.bound(most, "UBOUND", math.MaxInt64)
	switch err = cmp.Or(err, badLeast, badMost); {
	case err != nil:
	case o.least.Cmp(o.most) > 0:
		err = failure("ERR LBOUND can't be greater than UBOUND")
	case o.onlyFirstExpiry && o.expiry == "":
		err = failure("ERR ENX flag requires an expiration")
	}
	return err
}

// bound is number for a bound. If that is nil, integers end at limit, and floats do not.
func (o *increxOptions) bound(arg []byte, what string, limit int64) (*big.Float, error) {
	if arg != nil {
		return o.number(arg, what)
	} else if o.float {
		return new(big.Float).SetInf(limit < 0), nil
	}
	return new(big.Float).SetInt64(limit), nil
}

// number reads a number of the command's kind. what names it in an error.
func (o *increxOptions) number(arg []byte, what string) (*big.Float, error) {
	if o.float {
		return parseLong(arg, failure("ERR "+what+" is not a valid float"))
	}
	n, err := integerOr(arg, failure("ERR "+what+" is not an integer or out of range"))
	return new(big.Float).SetInt64(n), err
}

// add returns a counter's next value and how much that is more. It returns nil for both if that would be out of bounds.
func (o *increxOptions) add(old *big.Float) (next, change *big.Float, _ error) {
	precision := uint(longPrecision)
	if !o.float {
		precision++ // so that no sum is rounded
	}
	next = new(big.Float).SetPrec(precision).Add(old, o.by)
	if below := next.Cmp(o.least) < 0; below || next.Cmp(o.most) > 0 {
		if next = o.most; !o.saturate {
			return nil, nil, nil
		} else if below {
			next = o.least
		}
	}
	change = new(big.Float).SetPrec(precision).Sub(next, old)
	if _, accuracy := change.Int64(); !o.float && accuracy != big.Exact || !fitsLong(next) || !fitsLong(change) {
		return nil, nil, failure("ERR applied increment would overflow")
	}
	return next, change, nil
}

func (o *increxOptions) send(out *reply, n *big.Float) {
	if o.float {
		out.DoubleFrom(formatLong(n))
	} else {
		whole, _ := n.Int64() // add has checked that it fits
		out.Int(whole)
	}
}

func increx(c *client, args [][]byte) error {
	var o increxOptions
	if err := o.parse(args[2:]); err != nil {
		return err
	}
	key := string(args[1])
	opts, badExpiry := o.expiryAt(c.tx.Now(), args[0])
	data, found, err := c.tx.GetString(key)
	if !found {
		data = []byte("0")
	}
	old, badValue := o.number(data, "value")
	if err := cmp.Or(badExpiry, err, badValue); err != nil {
		return err
	} else if old.IsInf() {
		return failure("ERR value cannot be Infinity")
	}
	next, change, err := o.add(old)
	c.out.Array(2)
	o.send(c.out, cmp.Or(next, old))
	if o.send(c.out, cmp.Or(change, new(big.Float))); next == nil {
		return err
	} else if o.expiry == "" || o.onlyFirstExpiry && c.tx.Key(key).ExpiresAt != 0 {
		opts = core.StringOptions{KeepExpiry: true}
	}
	return c.tx.SetString(key, formatLong(next), opts)
}
