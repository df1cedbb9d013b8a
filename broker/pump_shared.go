package broker

import (
	"iter"
	"unsafe"

	"github.com/weirmq/weir/broker/internal/budget"
	"github.com/weirmq/weir/core"
)

// seriesSize is the memory at which a series of live messages ends. A series is freed as a whole.
const seriesSize = 64 << 10

// Sharer lets an adapter hold each live message once, for all its subscribers. M is the adapter's form of a message.
// Messages that follow each other to the same subscribers make a series, which takes one item in each Outbox.
// A Sharer may be used only inside a Tx.
type Sharer[M any] struct {
	budget *budget.Budget
	last   *SharedMessage[M] // nil if its series is full
}

// NewSharer returns a Sharer for b's connections.
func NewSharer[M any](b *Broker) *Sharer[M] { return &Sharer[M]{budget: b.node.budget} }

// SharedMessage is a live message that a Sharer holds.
type SharedMessage[M any] struct {
	Message M

	size   int
	series *budget.Series
	next   *SharedMessage[M]
}

// Share takes a message that refers to size bytes, which must not change. sameReceivers is that of its Offer.
func (s *Sharer[M]) Share(message M, size int, sameReceivers bool) *SharedMessage[M] {
	m := &SharedMessage[M]{Message: message}
	m.size = size + int(unsafe.Sizeof(*m))
	if s.last != nil && sameReceivers && m.size < seriesSize {
		m.series, s.last.next = s.last.series, m
	} else {
		m.series = new(budget.Series)
	}
	m.series.Grow(s.budget, m.size)
	if s.last = m; m.series.Size() >= seriesSize {
		s.last = nil
	}
	return m
}

// Cost returns the Cost of an item for the message. It counts as size bytes of pushed output, and holds own bytes.
func (m *SharedMessage[M]) Cost(size, own int) Cost {
	return Cost{Size: size, Pushed: true, Live: true, Own: own, Shared: m.series, SharedSize: m.size}
}

// Alone returns a Run of only this message.
func (m *SharedMessage[M]) Alone() Run[M] { return Run[M]{m, m} }

// Run is consecutive messages of one series. The zero value is empty.
type Run[M any] struct{ first, last *SharedMessage[M] }

// Empty reports whether the Run has no message.
func (r *Run[M]) Empty() bool { return r.first == nil }

// Join adds m if it comes next, and reports whether it does. It is for the function given to Outbox.Extend.
func (r *Run[M]) Join(m *SharedMessage[M]) bool {
	if r.Empty() || r.last.next != m {
		return false
	}
	r.last = m
	return true
}

// All yields the messages. It needs no Tx.
func (r *Run[M]) All() iter.Seq[*M] {
	return func(yield func(*M) bool) {
		for m := r.first; m != nil && yield(&m.Message) && m != r.last; {
			m = m.next
		}
	}
}

// LeastShared is the size below which it is cheaper to count memory for each connection than to look for sharers.
const LeastShared = 8 << 10

// CostWithPayload moves a large payload from c.Own to memory that is counted once for all connections.
func CostWithPayload(c Cost, payload []byte) Cost {
	if len(payload) < LeastShared {
		return c
	}
	pages := new(Pages)
	pages.Add(payload)
	return c.Sharing(pages, len(payload))
}

// CostWithEntries is CostWithPayload for the entries of a Batch.
func CostWithEntries(c Cost, entries []Delivered) Cost {
	bytes := 0
	for i := range entries {
		bytes += entries[i].Size()
	}
	c.Own += (cap(entries) - len(entries)) * int(unsafe.Sizeof(Delivered{}))
	if bytes < LeastShared {
		return c
	}
	pages := new(Pages)
	for i := range entries {
		pages.Add(entries[i].Memory())
	}
	return c.Sharing(pages, bytes)
}

// HoldEntries counts entries that are not in an Outbox towards max_client_memory, until release is called.
func HoldEntries(conn *Conn, entries ...core.Entry) (release func()) {
	pages := new(Pages)
	for _, e := range entries {
		pages.Add(e.Memory())
	}
	return conn.Account().HoldShared(pages)
}
