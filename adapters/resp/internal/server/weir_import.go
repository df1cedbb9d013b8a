package server

import (
	"cmp"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/transfer"
)

// values reads arguments in turn, and keeps the first error.
type values struct {
	rest [][]byte
	err  error
}

func (v *values) more() bool { return len(v.rest) > 0 && v.err == nil }

func (v *values) take(n int64) (args [][]byte) {
	if n < 0 || n > int64(len(v.rest)) {
		v.err = cmp.Or(v.err, error(errSyntax))
		return [][]byte{nil}
	}
	args, v.rest = v.rest[:n], v.rest[n:]
	return args
}

func (v *values) name() string { return string(v.take(1)[0]) }

func (v *values) number() int64 {
	n, err := integer(v.take(1)[0])
	v.err = cmp.Or(v.err, err)
	return n
}

func (v *values) id() transfer.ID {
	id, err := parseID(v.take(1)[0], 0)
	v.err = cmp.Or(v.err, err)
	return transfer.ID(id)
}

func (v *values) ids() (ids []transfer.ID) {
	for v.more() {
		ids = append(ids, v.id())
	}
	return ids
}

// step reads a word and its values, as docs/migrate.md lists them, or returns nil.
func (v *values) step() transfer.Step {
	switch word := v.take(1)[0]; {
	case is(word, "BEGIN"):
		return transfer.Begin{Source: v.name()}
	case is(word, "ADD"):
		add := transfer.Add{After: v.id()}
		for v.more() {
			add.Entries = append(add.Entries, transfer.Entry{ID: v.id(), Fields: v.take(v.number())})
		}
		return add
	case is(word, "TRIM"):
		return transfer.Trim{Through: v.id()}
	case is(word, "DELETE"):
		return transfer.Delete{IDs: v.ids()}
	case is(word, "HEAD"):
		return transfer.Head{Last: v.id(), MaxDeleted: v.id(), Added: v.number(), ExpiresAt: v.number(), Seconds: v.number(), Keys: v.number()}
	case is(word, "GROUP"):
		return transfer.Group{Name: v.name(), Cursor: v.id(), Read: v.number()}
	case is(word, "DROPGROUP"):
		return transfer.DropGroup{Name: v.name()}
	case is(word, "CONSUMER"):
		return transfer.Consumer{Group: v.name(), Name: v.name(), Seen: v.number(), Active: v.number()}
	case is(word, "DROPCONSUMER"):
		return transfer.DropConsumer{Group: v.name(), Name: v.name()}
	case is(word, "PEND"):
		pend := transfer.Pend{Group: v.name()}
		for v.more() {
			pend.Entries = append(pend.Entries, transfer.Pending{ID: v.id(), Consumer: v.name(), Time: v.number(), Count: v.number()})
		}
		return pend
	case is(word, "SETTLE"):
		return transfer.Settle{Group: v.name(), IDs: v.ids()}
	case is(word, "DROP"):
		return transfer.Drop{}
	case is(word, "FINISH"):
		return transfer.Finish{}
	}
	return nil
}

func weirImport(c *client, args [][]byte) error {
	v := values{rest: args[3:]}
	step := v.step()
	if v.err != nil || step == nil || v.more() {
		return cmp.Or(v.err, error(errSyntax))
	}
	c.out.OK()
	return c.tx.Import(c.str(args[1]), string(args[2]), step)
}

func weirInspectStream(c *client, args [][]byte) error {
	f := c.tx.Inspect(c.str(args[2]))
	c.out.Map(7).String("state").String(string(f.State)).String("source").String(f.Source).String("token").String(f.Token).
		String("until").Int(f.Until).String("imported-groups").Strings(f.Groups).
		String("data").Strings(f.Data).String("settings").Strings(f.Settings)
	return c.tx.Denied()
}

// weirInspectPending is XPENDING with delivery times in place of idle times.
func weirInspectPending(c *client, args [][]byte) error {
	stream, group, err := c.groupOf(args[1:])
	start, startErr := parseStart(args[4])
	count, countErr := atLeast(args[5], 1, "ERR count must be a positive integer")
	if err = cmp.Or(err, startErr, countErr); err != nil {
		return err
	}
	entries, err := c.tx.Pending(stream, group, core.PendingOptions{Start: start, End: core.MaxID(), Count: count})
	c.out.Array(len(entries))
	for _, e := range entries {
		if e.Released {
			e.DeliveredAt = -1
		}
		c.out.Array(4).ID(e.ID).String(e.Consumer).Int(e.DeliveredAt).Int(e.Deliveries)
	}
	return err
}
