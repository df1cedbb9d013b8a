package shard

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/pubsub"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

// tailCount is the most entries that a Tail reads in one turn.
const tailCount = 1000

// TailOptions says where a Tail starts and what it passes on.
type TailOptions struct {
	// Stream need not exist yet.
	Stream string
	// After is the ID that the first entry must exceed.
	After core.ID
	// FromEnd starts after the stream's last ID instead.
	FromEnd bool
	// Number, if not 0, is that of the Tail that this one resumes. If its stream has been deleted or renamed since,
	// the error is core.ErrNoStream, because After means nothing in a new stream of the same name.
	Number uint64
	// Filter, if not empty, is a subject with wildcards that entries must match.
	Filter string
}

// Tailed is the next part of a stream.
type Tailed struct {
	// Gap, if it is not zero, says that entries were trimmed before they could be read. Their IDs were above
	// GapAfter and at most Gap.
	GapAfter, Gap core.ID
	Entries       []core.Entry
}

// Tail follows a stream without joining a group, through a Feed or by calls of Next. It ends with
// core.ErrNoStream once the stream that it was following has been deleted or renamed. There is nothing to close.
type Tail struct {
	puller
	opts      TailOptions // After is that of the last entry that was read
	returned  core.ID     // After, as of the last result of Next
	number    uint64      // of the stream, or 0 until it exists
	filters   []string    // opts.Filter, if there is one
	scannedTo uint64      // the ordinal at which it last found the end of the stream, or 0
	trimmed   core.ID     // the latest gap that was reported
}

// NewTail returns a Tail. It needs Read.
func (tx *Tx) NewTail(opts TailOptions) (*Tail, error) {
	if err := tx.Require(access.Read, opts.Stream); err != nil {
		return nil, err
	} else if len(opts.Stream) > core.MaxNameSize {
		return nil, fmt.Errorf("%w: a stream's name may have %d bytes", core.ErrTooLarge, core.MaxNameSize)
	}
	var filters []string
	if opts.Filter != "" {
		filters = []string{opts.Filter}
		if err := subject.CheckFilter(opts.Filter); err != nil {
			return nil, fmt.Errorf("%w: %w", core.ErrInvalid, err)
		}
	}
	info, err := tx.Tx.Stream(opts.Stream) // a missing stream is like an empty one
	if errors.Is(err, core.ErrWrongType) {
		return nil, err
	} else if opts.Number != 0 && opts.Number != info.Number {
		return nil, core.ErrNoStream
	} else if opts.FromEnd {
		opts.After = info.LastID
	}
	return &Tail{puller: puller{s: tx.s, actor: tx.actor}, opts: opts, returned: opts.After, number: info.Number, filters: filters}, nil
}

// After returns the ID that the next entry from Next will exceed. Do not call it while Next is running.
func (t *Tail) After() core.ID { return t.returned }

// Number returns the stream's core.StreamInfo.Number, or 0 until it exists. Do not call it while Next is running.
func (t *Tail) Number() uint64 { return t.number }

// Next waits for durable entries or a gap. Only one goroutine may call it at a time. If the context ends first,
// nothing is skipped.
func (t *Tail) Next(ctx context.Context) (Tailed, error) {
	batch, err := t.next(ctx, t)
	if t.batch.Empty() { // nothing that was read is left for a later call
		t.returned = t.opts.After
	}
	if err != nil {
		return Tailed{}, err
	}
	tailed := Tailed{GapAfter: batch.GapAfter, Gap: batch.Gap}
	for _, e := range batch.Entries {
		tailed.Entries = append(tailed.Entries, e.Entry)
	}
	return tailed, nil
}

func (t *Tail) attach(*Feed) WaitOptions {
	return WaitOptions{Streams: []string{t.opts.Stream}, follows: true}
}

func (t *Tail) read(tx *Tx, r *feedRead) error {
	stream := t.opts.Stream
	if err := tx.May(access.Read, stream); err != nil {
		return err
	}
	info, missing := tx.Tx.Stream(stream)
	if t.number != 0 && info.Number != t.number {
		return core.ErrNoStream
	} else if t.number = info.Number; missing != nil {
		return nil
	}
	if t.skipUnmatched(r.queue, info.NextOrdinal); r.opts.Count <= 0 {
		return nil
	}
	after, reachedEnd := t.opts.After, true
	from, err := tx.Tx.OrdinalAfter(stream, after)
	if err != nil {
		return err
	}
	view, _ := tx.Tx.NewView(stream, from, nil) // the stream exists
	r.opts.Count = min(r.opts.Count, tailCount)
	_, err = tx.Tx.ReadView(view, r.opts, func(c core.Candidate) bool {
		wanted := t.opts.Filter == "" || subject.Match(t.opts.Filter, pubsub.SubjectOf(stream, c.Entry))
		if wanted && !r.accept(c) {
			reachedEnd = false
			return false
		}
		t.opts.After, r.unfinished = c.ID, c.Lag > 0
		return true
	})
	if reachedEnd && !r.unfinished && err == nil {
		t.scannedTo = info.NextOrdinal
	}
	if after.Less(info.MaxTrimmedID) && t.trimmed != info.MaxTrimmedID {
		r.GapAfter, r.Gap, t.trimmed = after, info.MaxTrimmedID, info.MaxTrimmedID
	}
	return err
}

// skipUnmatched moves the Tail past the entries that did not wake it. next is as for waitQueue.follow.
func (t *Tail) skipUnmatched(q *waitQueue, next uint64) {
	if skip := q.follow(t.filters, t.scannedTo, next); skip.ordinal != 0 {
		if t.scannedTo = skip.ordinal + 1; t.opts.After.Less(skip.id) {
			t.opts.After = skip.id
		}
	}
}
