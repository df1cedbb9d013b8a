package core

import (
	"cmp"
	"fmt"

	"github.com/weirmq/weir/core/internal/block"
	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// maxDelayed is the most delayed entries of one stream.
const maxDelayed = 10_000_000

// DelayOptions varies Delay.
type DelayOptions struct {
	// At is when to append the entry, and Delay is added to that. A time that has
	// passed, 0 included, counts as the present.
	At, Delay int64
	// Producer and Key are as in AppendOptions. A repeat returns the first ticket.
	Producer, Key []byte
}

// Delay stores an entry now and appends it, with a generated ID, when its time comes. Entries
// with the same time keep their order. If the stream refuses the entry then, the append is
// retried later. Delay creates the stream if necessary. Removing the stream removes its
// delayed entries.
//
// The ticket identifies the entry to CancelDelayed. Its Ms is the time at which the entry is
// due. It is not the ID that the entry will get.
func (tx *Tx) Delay(stream string, fields [][]byte, opts DelayOptions) (ticket ID, _ error) {
	if err := tx.Room(); err != nil {
		return ID{}, err
	}
	s := tx.find(stream)
	var record idempotencyRecord
	if len(opts.Producer) > 0 {
		record = recordOf(opts.Producer, opts.Key, fields)
		if id, seen, err := tx.findDuplicate(s, record); seen || err != nil {
			return id, err
		}
	}
	at, err := tx.admitDelay(stream, s, fields, &opts, 0)
	if err != nil {
		return ID{}, err
	} else if s == nil {
		s = tx.newStream(stream)
	}
	tx.emit(wire.AppendFields(tx.in(s).start(delayEntry, at), fields))
	if ticket = (ID{at, s.deferred.entries.Next() - 1}); len(record.producer) > 0 {
		tx.emitRecord(tx.start(recordTicket, uint64(tx.now), ticket.Ms, ticket.Seq), record)
	}
	return ticket, nil
}

// admitDelay returns when an entry is due, or an error if it cannot be delayed after that many others. s may be nil.
func (tx *Tx) admitDelay(name string, s *stream, fields [][]byte, opts *DelayOptions, others int) (at uint64, _ error) {
	ahead := max(opts.At, tx.now) - tx.now
	err := cmp.Or(tx.e.CheckEntry(fields), checkWait("a delay", opts.Delay), checkWait("a delay", min(ahead, MaxWait+1)+opts.Delay))
	if err != nil {
		return 0, err
	} else if s != nil && s.deferred != nil && s.deferred.schedule.Len()+others >= maxDelayed {
		return 0, refusal{ErrFull, fmt.Sprintf("stream %.200q has its limit of %d delayed entries", name, maxDelayed)}
	}
	at = uint64(tx.now + ahead + opts.Delay)
	return at, tx.admit(name, s, int64(block.EntrySize(sorted.Key{Ms: at}, wire.FieldsSize(fields))))
}

// CancelDelayed removes delayed entries, and returns how many had yet to be appended.
func (tx *Tx) CancelDelayed(stream string, tickets []ID) (cancelled int, _ error) {
	s := tx.find(stream)
	if s == nil {
		return 0, tx.noStream(stream)
	}
	for _, ticket := range tickets {
		if s.deferred != nil && s.deferred.schedule.Get(ticket.key()) != nil {
			tx.in(s).do(dropDelayed, ticket.Ms, ticket.Seq)
			cancelled++
		}
	}
	return cancelled, nil
}

func (d *deferredEntries) workAt() int64 {
	first := never
	if ticket, ok := d.schedule.Next(d.appends.from); ok {
		first = later(ticket.Ms, 0)
	}
	return d.appends.next(first)
}

func (d *deferredEntries) fire(tx *Tx) error {
	s := d.stream
	tx.drain(s, &d.appends, "appending a delayed entry", func() (more bool, _ error) {
		if tx.find(s.name); d.cancelled || d.workAt() > tx.now { // find removes the stream if it has expired
			return false, nil
		}
		ticket, ok := d.schedule.Next(d.appends.start(tx.now))
		if d.appends.current = ticket; !ok || ticket.Ms > uint64(tx.now) {
			return false, nil
		}
		entry, _ := d.entries.At(&tx.pager, d.schedule.Get(ticket).ordinalOf(ticket), block.WithFields)
		if err := tx.blocksErr(); err != nil {
			return false, err
		}
		if _, err := tx.append(s.name, entryOf(entry).flat(), &AppendOptions{}); err != nil {
			return false, err
		}
		tx.in(s).do(dropDelayed, ticket.Ms, ticket.Seq)
		return true, nil
	})
	return nil
}

func (e *Engine) delayEntry(r *wire.Reader) {
	if at, fields := r.Number(), r.Bytes(); !r.Bad {
		d := e.deferredOf(e.at.stream)
		d.addDelayed(at, fields)
		e.reschedule(d)
	}
}

func (e *Engine) dropDelayed(r *wire.Reader) {
	d, ticket := e.deferredOf(e.at.stream), r.ID()
	moved, ok := d.schedule.Delete(ticket)
	if !ok {
		r.Fail()
		return
	}
	d.remove(moved.ordinalOf(ticket))
}
