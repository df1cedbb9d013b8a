package server

// Redis runs the rest of a transaction after a command has failed. It can afford to, because it refuses for want of
// memory only before the transaction. Weir has more limits, and a worker must not acknowledge an entry, or mark it
// as done, after its output has been refused. So a transaction that acknowledges or stores values is guarded twice:
//
//   - EXEC first checks what it can, and runs nothing if one of the commands would be refused.
//   - If a command is refused all the same, none of the later commands that write is run.

import (
	"errors"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// guard is what a transaction has queued so far.
type guard struct {
	active  bool // a command acknowledges, or stores a value
	checks  bool // stopping at a refused command may be too late
	stopped bool // while it runs: a command has been refused
}

func (g *guard) add(cmd *command) {
	g.checks = g.checks || cmd.flags&stores != 0 || g.active && cmd == xaddCommand
	g.active = g.active || cmd.flags&(stores|acks) != 0
}

const errStopped = failure("ERR not run: an earlier command of the transaction was refused")

// allows returns errStopped for a command that must not run.
func (g *guard) allows(cmd *command) error {
	if g.stopped && cmd.flags&(readOnly|local) == 0 {
		return errStopped
	}
	return nil
}

// note takes the result of a command.
func (g *guard) note(cmd *command, err error) {
	g.stopped = g.stopped || g.active && err != nil && cmd.flags&readOnly == 0 && refused(err)
}

// refused reports whether err comes from one of Weir's limits or rules. Any other error is one that Redis gives too.
func refused(err error) bool {
	return errors.Is(err, core.ErrFull) || errors.Is(err, core.ErrTooLarge) || errors.Is(err, broker.ErrDenied) ||
		errors.Is(err, core.ErrInvalid) && !errors.Is(err, core.ErrWrongType)
}

// admitTransaction returns the error with which one of the commands would be refused, as far as can be told.
func (c *client) admitTransaction(t *transaction) error {
	if !t.guard.checks {
		return nil
	}
	var growth int64
	appends := plannedAppends{entries: map[string][][][]byte{}, changed: map[string]bool{}}
	for i := range t.queue {
		cmd, args := t.unpack(i)
		if cmd.flags&write == 0 {
			continue
		} else if err := appends.add(c.tx, cmd, args); err != nil {
			return err
		} else if cmd.flags&stores == 0 {
			continue
		}
		for _, key := range cmd.keysOf(args) {
			if err := c.tx.CheckValueName(string(key)); err != nil {
				return err
			}
			growth += core.KeyCost(core.SortedSetKey, len(key))
		}
		growth += core.ContentCost(core.SortedSetKey, len(t.queue[i].packed)) + int64(len(args)/2)*core.ContentCost(core.SortedSetKey, 1)
	}
	for _, stream := range appends.streams {
		if err := c.tx.CheckAppends(stream, appends.entries[stream]); refused(err) {
			return err
		}
	}
	if growth == 0 {
		return nil
	}
	// growth counts every write as new, which may be far too much for a long transaction.
	return c.tx.ValueRoom(min(growth, c.tx.ValueTotals().MaxMemory/16))
}

// plannedAppends is the entries that a transaction adds to each stream before it may have made room there.
type plannedAppends struct {
	streams []string
	entries map[string][][][]byte
	changed map[string]bool // an earlier command may have made room
}

// add takes the next command that writes. It returns an error if that is an XADD which no room would help.
func (p *plannedAppends) add(tx *broker.Tx, cmd *command, args [][]byte) error {
	if cmd != xaddCommand {
		for _, key := range cmd.keysOf(args) {
			if cmd.flags&stores == 0 && (cmd.name != "xack" || acksMakeRoom(tx, string(key))) {
				p.changed[string(key)] = true
			}
		}
		return nil
	}
	var opts addOptions
	stream := string(args[1])
	rest, malformed := opts.parse(args[2:], true)
	if opts.Trim.By != core.NoTrim {
		if p.changed[stream] = true; !tx.User().Has(broker.Manage, stream) {
			return tx.May(broker.Manage, stream)
		}
	}
	switch {
	case malformed != nil || len(rest) < 3 || len(rest)%2 == 0:
	case p.changed[stream]:
		if err := tx.CheckAppends(stream, [][][]byte{rest[1:]}); errors.Is(err, core.ErrTooLarge) || errors.Is(err, broker.ErrDenied) {
			return err
		}
		return tx.DiskRoom()
	default:
		if p.entries[stream] == nil {
			p.streams = append(p.streams, stream)
		}
		p.entries[stream] = append(p.entries[stream], slices.Clone(rest[1:]))
	}
	return nil
}

func acksMakeRoom(tx *broker.Tx, stream string) bool {
	r, _ := tx.Unchecked().Retention(stream) // a missing stream has none
	return r.DropAcked || r.KeepUnacked
}
