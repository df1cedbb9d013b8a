package shard

import "github.com/weirmq/weir/broker/internal/budget"

// tightLimit takes the place of an Outbox's limit while the budget is tight. A client that reads goes on at full
// speed with that much, and one that does not holds little.
const tightLimit = 32 << 10

// Cost is what an item counts as, in bytes.
type Cost struct {
	// Size counts towards the Outbox's limit. Pushed says that the client did not ask for the item.
	Size   int
	Pushed bool
	// Live marks a message whose publisher goes on regardless of the client.
	Live bool
	// Own is the memory that only the item holds.
	Own int
	// Shared, if set, has the SharedSize bytes that the item holds together with other connections.
	Shared     budget.Shared
	SharedSize int
}

// Sharing returns the Cost with some of its own bytes in pages instead.
func (c Cost) Sharing(pages *budget.Pages, bytes int) Cost {
	c.Own, c.Shared, c.SharedSize = c.Own-bytes, pages, bytes
	return c
}

func (c *Cost) size() outboxSize {
	s := outboxSize{total: c.Size, own: c.Own, shared: c.SharedSize}
	if c.Pushed {
		s.pushed = c.Size
	}
	if c.Live {
		s.live = 1
	}
	return s
}

// ChargeTo counts the memory of a new Outbox in an Account.
func ChargeTo[T any](o *Outbox[T], account *budget.Account) { o.account = account }

// charge tells the Account of a change of at least a step. The caller holds o.mu.
func (o *Outbox[T]) charge() {
	const rest = budget.Step - 1
	q := budget.Queued{Own: o.size.own &^ rest, Shared: o.size.shared &^ rest, Pushed: o.size.pushed &^ rest}
	if q.Live = o.size.live > 0 && q.Own+q.Shared > 0; q != o.charged && o.account != nil {
		o.charged = q
		o.account.SetQueued(q)
	}
}

// Extend tries to make a message part of the last item, so that it takes no memory of its own. If that item has the
// same Shared memory, Extend calls join with it, which must not block, and reports what join does.
func (o *Outbox[T]) Extend(cost Cost, after Commit, join func(last *T) bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	n := len(o.items)
	if n == 0 || o.closed || o.s.predates(after) {
		return false
	}
	// The first item's Commit must stay, or a steady publisher could keep it from being sent.
	last := &o.items[n-1]
	if last.shared != cost.Shared || n == 1 && after > last.after && !o.s.gate.Passed(after) || !join(&last.item) {
		return false
	}
	size := cost.size()
	size.own, last.after = 0, max(last.after, after)
	last.size.add(size, +1)
	o.size.add(size, +1)
	o.charge()
	return true
}

// AwaitBudget holds back a client's requests while the budget is tight. A client waits while its own replies are
// unsent, and a publisher also while the budget is flooded. willWait is called before each wait.
func AwaitBudget[T any](o *Outbox[T], publisher bool, willWait func()) {
	for b := o.account.Budget(); b.Tight(); {
		floods, over := publisher && b.Flooded(), b.Eased
		if floods {
			over = b.Drained
		}
		o.mu.Lock()
		waits := !o.closed && (floods || o.size.total-o.size.pushed >= tightLimit)
		if waits && o.room == nil {
			o.room = make(chan struct{})
		}
		room := o.room
		if o.mu.Unlock(); !waits {
			return
		}
		willWait()
		select {
		case <-room:
		case <-over():
			return
		case <-o.account.Done():
			return
		}
	}
}
