package shard

import (
	"context"
	"iter"
	"sync"

	"github.com/weirmq/weir/broker/internal/commit"
)

// Outbox is a connection's queue of replies and deliveries. It releases its items in order, each once the Commit
// that it depends on has passed. It is safe for concurrent use. Only WaitRoom and Batches block, so the other
// methods may be called inside a Tx.
//
// An Outbox refuses nothing, so its users keep it small. Those that can wait call WaitRoom or RoomFor before they
// add to it. Those that cannot wait drop the client when it is Full.
type Outbox[T any] struct {
	s     *Shard
	limit int
	batch []T // memory for the items being sent

	mu     sync.Mutex   // guards the fields below
	sender commit.Waker // woken when the first item may have been released
	items  []outboxItem[T]
	size   outboxSize         // of items, and of those being sent
	room   chan struct{}      // made by WaitRoom, and closed when there is room
	feeds  map[*Feed]struct{} // to wake when there is room
	closed bool
}

type outboxItem[T any] struct {
	item  T
	size  outboxSize
	after Commit
}

// outboxSize is in bytes. pushed is the part of total that came from Push.
type outboxSize struct{ total, pushed int }

func (s *outboxSize) add(other outboxSize, sign int) {
	s.total += sign * other.total
	s.pushed += sign * other.pushed
}

// NewOutbox returns an Outbox that is full at limit bytes.
func NewOutbox[T any](s *Shard, limit int) *Outbox[T] {
	return &Outbox[T]{s: s, limit: limit, sender: commit.Channel(nil)}
}

// Put adds an item that takes about size bytes. It does nothing once the Outbox is closed.
func (o *Outbox[T]) Put(item T, size int, after Commit) { o.add(item, outboxSize{size, 0}, after) }

// Push is Put for an item that the client did not ask for, such as a published message. Size counts these apart.
func (o *Outbox[T]) Push(item T, size int, after Commit) { o.add(item, outboxSize{size, size}, after) }

func (o *Outbox[T]) add(item T, size outboxSize, after Commit) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	} else if o.s.predates(after) {
		o.closed = true // the item can never be released, and nothing may overtake it
		o.announceRoom()
		o.sender.Wake()
		return
	}
	o.items = append(o.items, outboxItem[T]{item, size, after})
	o.size.add(size, +1)
	if len(o.items) == 1 {
		o.s.gate.Notify(after, o.sender)
	}
}

// Size returns the bytes that have yet to be sent, and how many of them came from Push.
func (o *Outbox[T]) Size() (total, pushed int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size.total, o.size.pushed
}

// Full reports whether the limit is reached.
func (o *Outbox[T]) Full() bool {
	total, _ := o.Size()
	return total >= o.limit
}

// RoomFor reports whether the Outbox is open and not full. If it is full, f gets a turn once it has room or is closed.
func (o *Outbox[T]) RoomFor(f *Feed) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.size.total < o.limit {
		return !o.closed
	}
	if o.feeds == nil {
		o.feeds = map[*Feed]struct{}{}
	}
	o.feeds[f] = struct{}{}
	return false
}

// WaitRoom waits while the Outbox is full. It returns ErrClosed once the Outbox is closed.
func (o *Outbox[T]) WaitRoom(ctx context.Context) error {
	for {
		o.mu.Lock()
		closed, full := o.closed, o.size.total >= o.limit
		if full && o.room == nil {
			o.room = make(chan struct{})
		}
		room := o.room
		o.mu.Unlock()
		if closed {
			return commit.ErrClosed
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

// Close says that nothing more will be added. The items that are queued are still released.
func (o *Outbox[T]) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.announceRoom()
	o.sender.Wake()
}

func (o *Outbox[T]) announceRoom() {
	if o.room != nil {
		close(o.room)
	}
	for f := range o.feeds {
		o.s.paused.add(f, 0)
	}
	o.room, o.feeds = nil, nil
}

// Batches yields the items as they are released, as many at a time as possible. Each slice is valid until the
// next. The sequence ends when the Outbox is closed and empty, or the shard has stopped. It always leaves the Outbox
// closed. One goroutine ranges over it, once.
func (o *Outbox[T]) Batches() iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		defer o.Close()
		ready := make(commit.Channel, 1)
		WakeWith(o, ready)
		for Flush(o, func(batch []T, _ int) bool { return yield(batch) }) {
			select {
			case <-ready:
			case <-o.s.Done():
			}
		}
	}
}

// WakeWith and Flush are Batches for a sender that has no goroutine. It calls Flush at first, whenever it has been
// woken, and when the shard has stopped.
func WakeWith[T any](o *Outbox[T], sender commit.Waker) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sender = sender
}

// Flush gives the released items and their size to send, if there are any. It reports whether more may follow, and
// otherwise closes the Outbox. Nothing follows once send has reported false.
func Flush[T any](o *Outbox[T], send func(batch []T, size int) bool) (open bool) {
	stopped := o.s.gate.Err() != nil
	var size outboxSize
	if o.batch, size, open = o.take(o.batch[:0]); len(o.batch) > 0 && !send(o.batch, size.total) || stopped {
		open = false
	}
	if clear(o.batch); !open {
		o.Close()
	}
	o.sent(size)
	return open
}

// take removes the items that have been released, and reports whether more may follow.
func (o *Outbox[T]) take(batch []T) (_ []T, size outboxSize, open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.items {
		if !o.s.gate.Passed(p.after) {
			o.s.gate.Notify(p.after, o.sender)
			break
		}
		batch = append(batch, p.item)
		size.add(p.size, +1)
	}
	left := copy(o.items, o.items[len(batch):])
	clear(o.items[left:])
	o.items = o.items[:left]
	return batch, size, left > 0 || !o.closed
}

func (o *Outbox[T]) sent(size outboxSize) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.size.add(size, -1)
	if o.size.total < o.limit {
		o.announceRoom()
	}
}
