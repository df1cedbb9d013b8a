package broker

import (
	"context"
	"iter"
	"sync"

	"github.com/weirmq/weir/broker/internal/commit"
)

// Outbox is a connection's queue of replies and deliveries. It lets each out in
// order, once the Commit that it rests on has passed. It is safe for concurrent
// use, and Put and Full may be called inside a Tx.
//
// It is bounded by those who fill it: one that can wait calls WaitRoom first,
// and one that cannot drops the client when it is Full.
type Outbox[T any] struct {
	gate  *commit.Gate
	limit int
	ready chan struct{} // the first item may have become free to go

	mu     sync.Mutex // guards the fields below
	items  []posted[T]
	size   int           // of items, and of those being sent
	room   chan struct{} // made by whoever waits for room, closed when there is some
	closed bool
}

type posted[T any] struct {
	item  T
	size  int
	after Commit
}

// NewOutbox returns an Outbox that is full at limit bytes.
func NewOutbox[T any](b *Broker, limit int) *Outbox[T] {
	return &Outbox[T]{gate: b.gate, limit: limit, ready: make(chan struct{}, 1)}
}

// Put adds an item that takes about size bytes. It never blocks, and does
// nothing once the Outbox is closed.
func (o *Outbox[T]) Put(item T, size int, after Commit) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	o.items = append(o.items, posted[T]{item, size, after})
	o.size += size
	if len(o.items) == 1 {
		o.gate.Notify(uint64(after), o.ready)
	}
}

// Full reports whether the limit is reached.
func (o *Outbox[T]) Full() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size >= o.limit
}

// WaitRoom waits while the Outbox is full. It returns ErrClosed once it is closed.
func (o *Outbox[T]) WaitRoom(ctx context.Context) error {
	for {
		o.mu.Lock()
		closed, full := o.closed, o.size >= o.limit
		if full && o.room == nil {
			o.room = make(chan struct{})
		}
		room := o.room
		o.mu.Unlock()
		if closed {
			return ErrClosed
		} else if !full {
			return nil
		}
		select {
		case <-room:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Close says that nothing more will be put. What is there still goes out.
func (o *Outbox[T]) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.offerRoom()
	commit.Signal(o.ready)
}

func (o *Outbox[T]) offerRoom() {
	if o.room != nil {
		close(o.room)
		o.room = nil
	}
}

// Batches yields items as they become free to go, as many at a time as are. The
// slice is valid for one round. It ends when the Outbox is closed and empty, or
// the broker has stopped, and leaves the Outbox closed however it ends. One
// goroutine ranges over it, once.
func (o *Outbox[T]) Batches() iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		defer o.Close()
		var batch []T
		for open := true; open; {
			select {
			case <-o.ready:
			case <-o.gate.Done():
				return
			}
			var size int
			if batch, size, open = o.take(batch[:0]); len(batch) > 0 && !yield(batch) {
				return
			}
			clear(batch)
			o.sent(size)
		}
	}
}

// take removes the items that are free to go, and reports whether more may follow.
func (o *Outbox[T]) take(batch []T) (_ []T, size int, open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.items {
		if !o.gate.Passed(uint64(p.after)) {
			o.gate.Notify(uint64(p.after), o.ready)
			break
		}
		batch, size = append(batch, p.item), size+p.size
	}
	left := copy(o.items, o.items[len(batch):])
	clear(o.items[left:])
	o.items = o.items[:left]
	return batch, size, left > 0 || !o.closed
}

func (o *Outbox[T]) sent(size int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size -= size; o.size < o.limit {
		o.offerRoom()
	}
}
