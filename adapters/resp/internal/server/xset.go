package server

import (
	"errors"

	"github.com/weirmq/weir/core"
)

func xsetid(c *client, args [][]byte) error {
	id, err := parseID(args[2], 0)
	var opts core.LastIDOptions
	for rest := args[3:]; err == nil && len(rest) > 0; rest = rest[2:] {
		switch {
		case len(rest) > 1 && is(rest[0], "ENTRIESADDED"):
			opts.EntriesAdded = new(int64)
			if *opts.EntriesAdded, err = integer(rest[1]); *opts.EntriesAdded < 0 {
				return failure("ERR entries_added must be positive")
			}
		case len(rest) > 1 && is(rest[0], "MAXDELETEDID"):
			if opts.MaxDeletedID, err = parseID(rest[1], 0); id.Less(opts.MaxDeletedID) {
				return failure("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return errSyntax
		}
	}
	if err == nil {
		err = c.tx.SetLastID(c.str(args[1]), id, opts)
	}
	switch {
	case errors.Is(err, core.ErrIDBelowDeleted):
		return failure("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case errors.Is(err, core.ErrIDTooSmall):
		return failure("ERR The ID specified in XSETID is smaller than the target stream top item")
	case errors.Is(err, core.ErrCountTooSmall):
		return failure("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	c.out.OK()
	return orNoSuchKey(err)
}

func xcfgset(c *client, args [][]byte) error {
	stream := c.str(args[1])
	if err := c.checkStream(stream); err != nil {
		return orNoSuchKey(err)
	}
	var to core.Idempotency
	for rest := args[2:]; len(rest) > 0; rest = rest[2:] {
		value, word, most, unit := &to.Seconds, "IDMP-DURATION", int64(core.MaxIdempotencySeconds), "seconds"
		if is(rest[0], "IDMP-MAXSIZE") {
			value, word, most, unit = &to.Keys, "IDMP-MAXSIZE", core.MaxIdempotencyKeys, "entries"
		}
		if len(rest) < 2 || !is(rest[0], word) {
			return errSyntax
		}
		if *value != 0 {
			return failf("ERR %s specified multiple times", word)
		}
		var err error
		if *value, err = integer(rest[1]); err != nil {
			return err
		}
		if *value < 1 || *value > most {
			return failf("ERR %s must be between 1 and %d %s", word, most, unit)
		}
	}
	if to == (core.Idempotency{}) {
		return failure("ERR At least one parameter must be specified")
	}
	c.out.OK()
	return c.tx.SetIdempotency(stream, to)
}
