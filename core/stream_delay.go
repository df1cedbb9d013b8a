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

// Delay stores an entry, and appends it with a generated ID once its time has
// come. Entries with the same time keep their order. If the stream refuses it then,
// it waits until the stream does not. It makes the stream if need be, and goes with it.
//
// The ticket is for CancelDelayed. Its Ms is the entry's time, but it is not its ID.
func (tx *Tx) Delay(stream string, fields [][]byte, opts DelayOptions) (ticket ID, _ error) {
	ahead := max(opts.At, tx.now) - tx.now
	err := cmp.Or(tx.Room(), tx.e.checkEntry(fields), checkName("stream", len(stream)),
		checkWait("a delay", opts.Delay), checkWait("a delay", min(ahead, MaxWait+1)+opts.Delay))
	if err != nil {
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
	at := uint64(tx.now + ahead + opts.Delay)
	if err := tx.admit(stream, s, int64(block.EntrySize(sorted.Key{Ms: at}, wire.FieldsSize(fields)))); err != nil {
		return ID{}, err
	}
	if s == nil {
		s = tx.newStream(stream)
	} else if s.deferred != nil && s.deferred.schedule.Len() >= maxDelayed {
		return ID{}, refusal{ErrFull, fmt.Sprintf("stream %.200q has its limit of %d delayed entries", stream, maxDelayed)}
	}
	tx.emit(wire.AppendFields(tx.in(s).start(delayEntry, at), fields))
	if ticket = (ID{at, s.deferred.entries.Next() - 1}); len(record.producer) > 0 {
		tx.emitRecord(tx.start(recordTicket, uint64(tx.now), ticket.Ms, ticket.Seq), record)
	}
	return ticket, nil
}

// CancelDelayed removes delayed entries, and returns how many had yet to be appended.
func (tx *Tx) CancelDelayed(stream string, tickets []ID) (cancelled int, _ error) {
	s := tx.find(stream)
	if s == nil {
		return 0, ErrNoStream
	}
	for _, ticket := range tickets {
		if s.deferred != nil && s.deferred.schedule.Get(ticket.key()) != nil {
			tx.in(s).do(dropDelayed, ticket.Ms, ticket.Seq)
			cancelled++
		}
	}
	return cancelled, nil
}

func (a *deferredEntries) workAt() int64 {
	first := never
	if ticket, ok := a.schedule.Next(a.appends.from); ok {
		first = later(ticket.Ms, 0)
	}
	return a.appends.next(first)
}

func (a *deferredEntries) fire(tx *Tx) error {
	s := a.stream
	tx.drain(s, &a.appends, "appending a delayed entry", func() (more bool, _ error) {
		if tx.find(s.name); a.cancelled || a.workAt() > tx.now { // finding it lets it expire
			return false, nil
		}
		ticket, ok := a.schedule.Next(a.appends.start(tx.now))
		if a.appends.current = ticket; !ok || ticket.Ms > uint64(tx.now) {
			return false, nil
		}
		entry, _ := a.entries.At(&tx.pager, ticket.Seq, block.WithFields)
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
		a := e.deferredOf(e.at.stream)
		a.schedule.Put(sorted.Key{Ms: at, Seq: a.add(fields)}, struct{}{})
		e.reschedule(a)
	}
}

func (e *Engine) dropDelayed(r *wire.Reader) {
	a, ticket := e.deferredOf(e.at.stream), r.ID()
	if _, ok := a.schedule.Delete(ticket); !ok {
		r.Fail()
		return
	}
	a.remove(ticket.Seq)
}
