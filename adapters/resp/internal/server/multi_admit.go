package server

// Redis runs the rest of a transaction after a command has failed. It can afford to, because it refuses for want of
// memory only before the transaction. Weir has more limits, and a worker must not acknowledge an entry, or mark it
// as done, if its output is refused. So a transaction that acknowledges or changes values is guarded twice:
//
//   - EXEC first checks what it can, and runs nothing unless each output that follows an ack or a marker will fit.
//   - If a command is refused all the same, the later commands that write are not run, except for such outputs.

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// settles reports whether a command may record that some work is done.
func (cmd *command) settles() bool {
	return cmd.flags&acks != 0 || cmd.flags&write != 0 && cmd.onValues()
}

// isOutput reports whether a command stores an entry.
func (cmd *command) isOutput() bool { return cmd == xaddCommand || cmd == delayCommand }

// guard is what a transaction has queued so far.
type guard struct {
	active bool // a command settles
	checks bool // stopping at a refused command may be too late
	// While it runs: a command has settled, and a command has been refused.
	settled, stopped bool
}

func (g *guard) add(cmd *command) {
	g.checks = g.checks || cmd.flags&stores != 0 || g.active && cmd.isOutput()
	g.active = g.active || cmd.settles()
}

const errStopped = failure("ERR not run: an earlier command of the transaction was refused")

// allows returns errStopped for a command that must not run.
func (g *guard) allows(cmd *command) error {
	if g.stopped && cmd.flags&(readOnly|local) == 0 && (!g.settled || !cmd.isOutput()) {
		return errStopped
	}
	return nil
}

// note takes the result of a command.
func (g *guard) note(cmd *command, err error) {
	g.settled = g.settled || err == nil && cmd.settles()
	g.stopped = g.stopped || g.active && err != nil && cmd.flags&readOnly == 0 && (refused(err) || cmd.isOutput() && !asInRedis(err))
}

// refused reports whether err comes from one of Weir's limits or rules.
func refused(err error) bool {
	return errors.Is(err, core.ErrFull) || errors.Is(err, core.ErrTooLarge) || errors.Is(err, broker.ErrDenied) ||
		errors.Is(err, core.ErrInvalid) && !errors.Is(err, core.ErrWrongType)
}

// asInRedis reports whether Redis would give an output's error too. It has none for a damaged block, for example.
func asInRedis(err error) bool {
	return errors.As(err, new(failure)) || errors.Is(err, core.ErrWrongType) || errors.Is(err, core.ErrIDsExhausted)
}

// admitTransaction returns the error with which one of the commands would be refused, as far as can be told.
func (c *client) admitTransaction(t *transaction) error {
	if !t.guard.checks {
		return nil
	}
	var growth int64
	plans := streamPlans{c: c, byName: map[string]*streamPlan{}}
	for i := range t.queue {
		cmd, args := t.unpack(i)
		if cmd.flags&write == 0 {
			continue
		} else if err := plans.add(cmd, args); err != nil {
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
	for _, p := range plans.checked {
		if err := c.tx.CheckPlan(p.stream, p.operations[:p.checked]); err != nil && !asInRedis(err) {
			return err
		}
	}
	if growth == 0 {
		return nil
	}
	// growth counts every write as new, which may be far too much for a long transaction.
	return c.tx.ValueRoom(min(growth, c.tx.ValueTotals().MaxMemory/16))
}

// streamPlans is what a transaction does to each stream.
type streamPlans struct {
	c       *client
	byName  map[string]*streamPlan
	checked []*streamPlan
	// A command so far settles, and one removes every key.
	settled, flushed bool
}

type streamPlan struct {
	stream     string
	operations []core.Planned
	checked    int  // how many of the operations must be checked
	changed    bool // an operation may make room
}

// emptying is as much as a plan can say of a stream's removal.
var emptying = core.Planned{Trim: core.TrimOptions{By: core.ByMaxLen}}

func (ps *streamPlans) of(name []byte) *streamPlan {
	p := ps.byName[string(name)]
	if p == nil {
		if p = (&streamPlan{stream: string(name), changed: ps.flushed}); ps.flushed {
			p.operations = append(p.operations, emptying)
		}
		ps.byName[p.stream] = p
	}
	return p
}

// add takes the next command that writes. It returns an error if the user may not run it.
func (ps *streamPlans) add(cmd *command, args [][]byte) error {
	switch ps.settled = ps.settled || cmd.settles(); {
	case cmd.isOutput():
		return ps.addOutput(cmd, args)
	case cmd.name == "flushall" || cmd.name == "flushdb":
		ps.flushed = ps.flushed || isFlushMode(args[1:])
	case !cmd.onValues() && (cmd.name != "xack" || acksMakeRoom(ps.c.tx, string(args[1]))):
		removal, removes := ps.c.removalOf(cmd, args)
		for _, key := range cmd.keysOf(args) {
			p := ps.of(key)
			if p.changed = true; removes {
				p.operations = append(p.operations, removal)
			}
		}
	}
	return nil
}

func (ps *streamPlans) addOutput(cmd *command, args [][]byte) error {
	var opts addOptions
	var output core.Planned
	if cmd == delayCommand {
		delay, fields, malformed := parseDelayed(args)
		if output.Delay = &delay; malformed == nil {
			output.Fields = slices.Clone(fields)
		}
	} else if rest, malformed := opts.parse(args[2:], true); malformed == nil && len(rest) >= 3 && len(rest)%2 == 1 {
		output.Fields, output.Trim = slices.Clone(rest[1:]), opts.Trim
	}
	if output.Fields == nil {
		return nil
	}
	p, user := ps.of(args[1]), ps.c.tx.User()
	err := user.MayGiveID(p.stream, opts.ID)
	if output.Trim.By != core.NoTrim {
		p.changed, err = true, cmp.Or(err, user.May(broker.Manage, p.stream))
	}
	// The check may miss some of the room that is made. So it leaves out an output that can still stop the transaction in time.
	if p.operations = append(p.operations, output); ps.settled || !p.changed {
		if p.checked == 0 {
			ps.checked = append(ps.checked, p)
		}
		p.checked = len(p.operations)
	}
	return err
}

// removalOf returns what a command removes from the streams that it names, if a plan can say so.
func (c *client) removalOf(cmd *command, args [][]byte) (p core.Planned, removes bool) {
	var listed [][]byte
	var err error
	switch cmd.name {
	case "del", "unlink":
		return emptying, true
	case "xtrim":
		var opts addOptions
		_, err = opts.parse(args[2:], false)
		p.Trim = opts.Trim
	case "xack":
		p.Group, listed = string(args[2]), args[3:]
	case "xdel":
		p.Delete, listed = true, args[2:]
	case "xdelex":
		p.Delete = true
		listed, p.Refs, err = parseDeletion(args[2:])
	case "xackdel":
		p.Group, p.Delete = string(args[2]), true
		listed, p.Refs, err = parseDeletion(args[3:])
	default:
		return p, false
	}
	ids, malformed := c.parseIDs(listed)
	p.IDs = slices.Clone(ids)
	return p, err == nil && malformed == nil && (p.Group != "" || cmd.flags&acks == 0)
}

func acksMakeRoom(tx *broker.Tx, stream string) bool {
	r, _ := tx.Unchecked().Retention(stream) // a missing stream has none
	return r.DropAcked || r.KeepUnacked
}
