package server

import (
	"bytes"
	"errors"

	"github.com/weirmq/weir/core"
)

// approximateLimit is the most that a ~ trim removes when it has no LIMIT.
const approximateLimit = 10000

// addOptions is the options of XADD. XTRIM takes only those about trimming.
type addOptions struct {
	core.AppendOptions
	approximate, limited, refsGiven bool
}

func xadd(c *client, args [][]byte) error {
	var opts addOptions
	rest, err := opts.parse(args[2:], true)
	if err != nil {
		return err
	}
	if len(rest) < 3 || len(rest)%2 == 0 {
		return wrongArity("xadd")
	}
	if opts.Choice == core.GivenID && opts.ID == (core.ID{}) {
		return failure("ERR The ID specified in XADD must be greater than 0-0")
	}
	id, err := c.tx.Append(c.str(args[1]), rest[1:], opts.AppendOptions)
	switch {
	case err == nil:
		c.out.ID(id)
	case noKey(err):
		c.out.Null()
	case errors.Is(err, core.ErrIDTooSmall):
		return failure("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	case errors.Is(err, core.ErrIDsExhausted):
		return failure("ERR The stream has exhausted the last possible ID, unable to add more items")
	default:
		return err
	}
	return nil
}

func xtrim(c *client, args [][]byte) error {
	var opts addOptions
	if _, err := opts.parse(args[2:], false); err != nil {
		return err
	}
	removed, err := c.tx.Trim(c.str(args[1]), opts.Trim)
	c.out.Int(removed)
	return unlessMissing(err)
}

// parse reads options, and when adding returns the arguments from the ID on.
func (o *addOptions) parse(args [][]byte, adding bool) (_ [][]byte, err error) {
	for len(args) > 0 && (!adding || string(args[0]) != "*") {
		used, err := o.parseTrim(args)
		if used == 0 && adding {
			used, err = o.parseAdd(args)
		}
		if err != nil {
			return nil, err
		}
		if used == 0 && !adding {
			return nil, errSyntax
		}
		if used == 0 {
			if err := o.parseID(args[0]); err != nil {
				return nil, err
			}
			break
		}
		args = args[used:]
	}
	switch {
	case o.Trim.Limit > 0 && o.Trim.By == core.NoTrim:
		err = failure("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case !adding && o.Trim.By == core.NoTrim:
		err = failure("ERR syntax error, XTRIM must be called with a trimming strategy")
	case o.limited && !o.approximate:
		err = failure("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case o.approximate && !o.limited:
		o.Trim.Limit = approximateLimit
	}
	return args, err
}

// parseTrim reads one option about trimming, and returns how many arguments it took.
func (o *addOptions) parseTrim(args [][]byte) (used int, err error) {
	if refs, ok := parseRefs(args[0]); ok && !o.refsGiven {
		o.Trim.Refs, o.refsGiven = refs, true
		return 1, nil
	}
	switch {
	case len(args) < 2:
		return 0, nil
	case is(args[0], "LIMIT"):
		if o.Trim.Limit, err = integer(args[1]); o.Trim.Limit < 0 {
			err = failure("ERR The LIMIT argument must be >= 0.")
		}
		o.limited = true
		return 2, err
	case !is(args[0], "MAXLEN") && !is(args[0], "MINID"):
		return 0, nil
	case o.Trim.By != core.NoTrim:
		return 1, failure("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	used = 2
	if len(args) > 2 && (string(args[1]) == "~" || string(args[1]) == "=") {
		used, o.approximate = 3, args[1][0] == '~'
	}
	if is(args[0], "MINID") {
		o.Trim.By = core.ByMinID
		o.Trim.MinID, err = parseID(args[used-1], 0)
		return used, err
	}
	o.Trim.By = core.ByMaxLen
	if o.Trim.MaxLen, err = integer(args[used-1]); o.Trim.MaxLen < 0 {
		err = failure("ERR The MAXLEN argument must be >= 0.")
	}
	return used, err
}

// parseAdd is parseTrim for the options that only XADD has.
func (o *addOptions) parseAdd(args [][]byte) (used int, _ error) {
	word := "IDMP"
	switch {
	case is(args[0], "NOMKSTREAM"):
		o.MustExist = true
		return 1, nil
	case is(args[0], "IDMPAUTO") && len(args) > 1:
		used, word = 2, "IDMPAUTO"
	case is(args[0], "IDMP") && len(args) > 2:
		used, o.Key = 3, args[2]
	default:
		return 0, nil
	}
	switch {
	case o.Producer != nil:
		return used, failure("ERR syntax error, IDMP/IDMPAUTO specified multiple times")
	case len(args[1]) == 0:
		return used, failf("ERR syntax error, %s requires a non-empty producer ID", word)
	case used == 3 && len(o.Key) == 0:
		return used, failure("ERR syntax error, IDMP requires a non-empty idempotent ID")
	}
	o.Producer = args[1]
	return used, nil
}

func (o *addOptions) parseID(arg []byte) (err error) {
	o.Choice = core.GivenID
	if ms, ok := bytes.CutSuffix(arg, []byte("-*")); ok && bytes.IndexByte(ms, '-') < 0 {
		o.Choice, arg = core.GenerateSeq, ms
	}
	if o.ID, err = parseID(arg, 0); err == nil && o.Producer != nil {
		return failure("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs")
	}
	return err
}
