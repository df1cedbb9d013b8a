package server

import (
	"cmp"

	"github.com/weirmq/weir/core"
)

func xdel(c *client, args [][]byte) error {
	stream := c.str(args[1])
	ids, err := c.parseIDs(args[2:])
	if err != nil && c.checkStream(stream) == nil {
		return err
	}
	outcomes, err := c.tx.Delete(stream, ids, core.KeepRefs)
	deleted := 0
	for _, outcome := range outcomes {
		if outcome == core.Deleted {
			deleted++
		}
	}
	c.out.Count(deleted)
	return unlessMissing(err)
}

func xdelex(c *client, args [][]byte) error {
	stream := c.str(args[1])
	return c.deleteWith(args[2:], c.checkStream(stream), func(ids []core.ID, refs core.Refs) ([]core.Outcome, error) {
		return c.tx.Delete(stream, ids, refs)
	})
}

func xackdel(c *client, args [][]byte) error {
	stream, group := c.str(args[1]), c.str(args[2])
	return c.deleteWith(args[3:], c.tx.CheckGroup(stream, group), func(ids []core.ID, refs core.Refs) ([]core.Outcome, error) {
		return c.tx.AckAndDelete(stream, group, ids, refs)
	})
}

// deleteWith reads what parseDeletion does, and answers with
// a code for each ID. As in Redis, the IDs are not checked if the stream or group is missing,
// which absent says.
func (c *client) deleteWith(args [][]byte, absent error, remove func([]core.ID, core.Refs) ([]core.Outcome, error)) error {
	if err := unlessMissing(absent); err != nil {
		return err
	}
	listed, refs, err := parseDeletion(args)
	if err != nil {
		return err
	}
	var outcomes []core.Outcome
	if absent == nil {
		ids, err := c.parseIDs(listed)
		if err == nil {
			outcomes, err = remove(ids, refs)
		}
		if err = unlessMissing(err); err != nil {
			return err
		}
	}
	c.out.Array(len(listed))
	for i := range listed {
		var code int64
		if i < len(outcomes) {
			code = outcomeCodes[outcomes[i]]
		}
		c.out.Int(cmp.Or(code, -1))
	}
	return nil
}

// parseDeletion reads: [KEEPREF | DELREF | ACKED] IDS numids id...
func parseDeletion(args [][]byte) (listed [][]byte, refs core.Refs, _ error) {
	for refsGiven := false; len(args) > 0; args = args[1:] {
		if r, ok := parseRefs(args[0]); ok && !refsGiven {
			refs, refsGiven = r, true
			continue
		}
		if len(args) < 2 || !is(args[0], "IDS") {
			return nil, refs, errSyntax
		}
		n, err := atLeast(args[1], 1, "ERR Number of IDs must be a positive integer")
		if err == nil && n > int64(len(args)-2) {
			err = failure("ERR The `numids` parameter must match the number of arguments")
		}
		if err != nil {
			return nil, refs, err
		}
		listed, args = args[2:2+n], args[1+n:]
	}
	if listed == nil {
		return nil, refs, failure("ERR IDS option is required")
	}
	return listed, refs, nil
}

var outcomeCodes = [...]int64{core.Absent: -1, core.Deleted: 1, core.StillNeeded: 2}
