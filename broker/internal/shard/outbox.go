package shard

import (
	"context"
	"iter"
	"sync"
	"time"
	"unsafe"

	"github.com/weirmq/weir/broker/internal/budget"
	"github.com/weirmq/weir/broker/internal/commit"
)

// Outbox is a connection's queue of replies and deliveries. It releases its items in order, each once the Commit
// that it depends on has passed. It is safe for concurrent use. Only WaitRoom and Batches block, so the other
// methods may be called inside a Tx.
//
// An Outbox refuses nothing, so its users keep it small. Those that can wait call WaitRoom or RoomFor before they
// add to it. Those that cannot wait drop the client when it is Full.
type Outbox[T any] struct {
	s       *Shard
	limit   int
	account *budget.Account // nil unless ChargeTo has been called

	mu     sync.Mutex   // guards the fields below
	sender commit.Waker // woken when the first item may have been released
	items  []outboxItem[T]
	size   outboxSize         // of items, and of those being sent
	room   chan struct{}      // made by WaitRoom, and closed when there is room
	feeds  map[*Feed]struct{} // to wake when there is room
	closed bool

	// batch and shared are the items being sent, and what they refer to. They belong to Flush while sending is set.
	batch    []T
	shared   []budget.Shared
	sending  bool
	charged  budget.Queued // what account has been told
	trimming bool          // a call of trim is due
}

type outboxItem[T any] struct {
	item   T
	size   outboxSize
	shared budget.Shared
	after  Commit
}

// outboxSize is in bytes. pushed is the part of total that came from Push. The others are as in Cost, and live is
// the number of items that are.
type outboxSize struct {
	total, pushed, own int
	shared             int
	live               int
}

func (s *outboxSize) add(other outboxSize, sign int) {
	s.total += sign * other.total
	s.pushed += sign * other.pushed
	s.own += sign * other.own
	s.shared += sign * other.shared
	s.live += sign * other.live
}

const (
	// keptItems is the longest queue whose memory an idle Outbox keeps. A longer one is freed after trimDelay.
	keptItems = 64
	trimDelay = time.Second
)

// NewOutbox returns an Outbox that is full at limit bytes.
func NewOutbox[T any](s *Shard, limit int) *Outbox[T] {
	return &Outbox[T]{s: s, limit: limit, sender: commit.Channel(nil)}
}

// Put adds an item that takes about size bytes. It does nothing once the Outbox is closed.
func (o *Outbox[T]) Put(item T, size int, after Commit) {
	o.Add(item, Cost{Size: size, Own: size}, after)
}

// Push is Put for an item that the client did not ask for, such as a published message. Size counts these apart.
func (o *Outbox[T]) Push(item T, size int, after Commit) {
	o.Add(item, Cost{Size: size, Own: size, Pushed: true}, after)
}

// Add is Put for an item whose memory differs from its size.
func (o *Outbox[T]) Add(item T, cost Cost, after Commit) {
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
	queued := outboxItem[T]{item: item, size: cost.size(), after: after}
	queued.size.own += 2 * int(unsafe.Sizeof(queued)) // with the queue's spare room
	if cost.Shared != nil && o.account != nil {
		queued.shared = cost.Shared
		cost.Shared.Refer(o.account.Budget(), +1)
	}
	o.items = append(o.items, queued)
	o.size.add(queued.size, +1)
	o.charge()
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
// While the budget is tight, it is full much sooner.
func (o *Outbox[T]) RoomFor(f *Feed) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || o.size.total < o.limit && (o.size.total < tightLimit || !o.s.clientMemory.Tight()) {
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
	size, open := o.take()
	if len(o.batch) > 0 && !send(o.batch, size.total) || stopped {
		open = false
	}
	if !open {
		o.Close()
	}
	o.sent(size, open)
	return open
}

// take moves the items that have been released to o.batch, and reports whether more may follow.
func (o *Outbox[T]) take() (size outboxSize, open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sending = true
	for i := range o.items {
		p := &o.items[i]
		if !o.s.gate.Passed(p.after) {
			o.s.gate.Notify(p.after, o.sender)
			break
		}
		o.batch = append(o.batch, p.item)
		if size.add(p.size, +1); p.shared != nil {
			o.shared = append(o.shared, p.shared)
		}
	}
	left := copy(o.items, o.items[len(o.batch):])
	clear(o.items[left:])
	o.items = o.items[:left]
	return size, left > 0 || !o.closed
}

// sent frees the batch. Unless open, it also frees the items that will never be sent.
func (o *Outbox[T]) sent(size outboxSize, open bool) {
	for _, shared := range o.shared {
		shared.Refer(o.account.Budget(), -1)
	}
	clear(o.batch)
	clear(o.shared)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.batch, o.shared, o.sending = o.batch[:0], o.shared[:0], false
	o.size.add(size, -1)
	if !open {
		o.discard()
	} else if cap(o.items) > keptItems && len(o.items) == 0 && !o.trimming {
		o.trimming = true
		time.AfterFunc(trimDelay, o.trim)
	}
	o.charge()
	if o.size.total < o.limit {
		o.announceRoom()
	}
}

func (o *Outbox[T]) discard() {
	for i := range o.items {
		if shared := o.items[i].shared; shared != nil {
			shared.Refer(o.account.Budget(), -1)
		}
	}
	o.items, o.batch, o.shared, o.size = nil, nil, nil, outboxSize{}
}

func (o *Outbox[T]) trim() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.trimming = false; len(o.items) == 0 && !o.sending {
		o.items, o.batch, o.shared = nil, nil, nil
	}
}
