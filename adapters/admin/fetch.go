package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

func (r *request) consumer() string { return cmp.Or(r.text("consumer"), "http") }

func (r *request) fetch() (any, error) {
	consumer, count, wait := r.consumer(), r.count("count", 1), r.duration("wait")
	if wait > maxWait.Milliseconds() {
		r.fail(badRequest(`"wait" may be at most %v`, maxWait))
	}
	if r.invalid != nil {
		return nil, r.invalid
	}
	d, err := r.take(consumer, count, time.Duration(wait)*time.Millisecond)
	if err != nil {
		return nil, err
	}
	views := make([]entryView, 0, d.Len())
	for again, failure := range d.Again.All() {
		if failure != nil {
			return nil, failure
		}
		views = append(views, viewOf(again.Entry, max(again.Deliveries, again.Deliveries+1))) // the count must not overflow
	}
	for entry, failure := range d.New.All() {
		if failure != nil {
			return nil, failure
		}
		views = append(views, viewOf(entry, 1))
	}
	return object{"entries": views}, nil
}

// take returns a durable delivery, which is empty if the wait ran out or the broker is stopping. It uses no Feed,
// because a fetch that finds nothing must still create its consumer and mark it as seen.
func (r *request) take(consumer string, count int, wait time.Duration) (d core.Delivery, refusal error) {
	opts := core.ReadOptions{Count: int64(count), MaxBytes: maxEntryBytes, Present: func() bool { return r.ctx.Err() == nil }}
	served := make(chan broker.Commit, 1)
	try := func(tx *broker.Tx) (done bool) {
		d, refusal = tx.Read(r.stream, r.group, consumer, opts)
		done = refusal != nil || d.Len() > 0 || wait == 0
		if done {
			served <- tx.Commit()
		}
		opts.Retry = true
		return done
	}
	var waiter *broker.Waiter
	reader := broker.Reader{Group: r.group, Consumer: consumer}
	commit, err := r.b.Submit(func(tx *broker.Tx) {
		tx.NoteReader(r.stream, reader, "http", false)
		refusal = tx.Require(broker.Consume, r.stream) // a reload that removes the right ends the wait
		if refusal == nil && !try(tx) {
			waiter = tx.Wait(broker.WaitOptions{Streams: []string{r.stream}, Reader: &reader}, try)
		}
	})
	if waiter != nil {
		ctx, cancel := context.WithTimeout(r.ctx, wait)
		defer cancel()
		select {
		case commit = <-served:
		case <-ctx.Done():
			if _, err = r.b.Submit(func(tx *broker.Tx) {
				tx.Cancel(waiter)
				// A client may close its connection between requests, but one that does so while it waits has gone.
				tx.NoteReader(r.stream, reader, "http", r.http.Context().Err() != nil)
			}); err != nil {
				return core.Delivery{}, err
			} else if len(served) > 0 {
				commit = <-served
			}
		}
	}
	if err == nil {
		err = r.b.Wait(context.Background(), commit)
	}
	return d, cmp.Or(err, refusal)
}
