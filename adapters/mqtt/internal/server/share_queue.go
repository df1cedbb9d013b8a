package server

import "github.com/weirmq/weir/broker"

// pullAtOnce is the most entries of shares that a member looks at in one step.
const pullAtOnce = 1024

func (sh *share) ownQueue(tx *broker.Tx) *queue {
	if sh.queue == nil {
		sh.queue = sh.state.newQueue(tx)
		sh.queue.share = sh
		sh.save(tx)
	}
	return sh.queue
}

func (sh *share) size(tx *broker.Tx) amount {
	if sh.queue == nil {
		return amount{}
	}
	return sh.queue.size(tx)
}

// oldest returns the first message that no member holds.
func (sh *share) oldest(tx *broker.Tx) (delivery, error) {
	ordinal, ok := sh.available(tx, new(uint64))
	if !ok || sh.leases[ordinal] != nil {
		return delivery{}, nil
	}
	return sh.queue.read(tx, ordinal, nil)
}

func (sh *share) discard(tx *broker.Tx, d delivery) { sh.queue.remove(tx, &d.lease.entry) }

// movable reports whether another member may take over a lease on a share's entry. MQTT forbids that at QoS 2.
func (l *lease) movable() bool { return l.session.attached == nil && l.options.QoS < 2 }

// available returns the first entry at or after *scan that a member could take, and advances *scan to it.
func (sh *share) available(tx *broker.Tx, scan *uint64) (ordinal uint64, ok bool) {
	if sh.queue == nil {
		return 0, false
	}
	stream := sh.queue.stream(tx)
	ordinal = stream.Seek(max(*scan, sh.front))
	for l := sh.leases[ordinal]; l != nil && !l.movable(); l = sh.leases[ordinal] {
		ordinal = stream.Seek(ordinal + 1)
	}
	if *scan <= sh.front {
		sh.front = ordinal
	}
	*scan = ordinal
	return ordinal, ordinal < stream.Info().Next
}

// added gives a new entry to the member whose turn it is. If that member cannot take it now, all members look for it.
func (sh *share) added(tx *broker.Tx, sub *subscription, d delivery, e entry) {
	if a := sub.session.attached; a != nil && a.room() > 0 && !a.behind {
		if ordinal, _ := sh.available(tx, &sub.scan); ordinal == e.slot.Ordinal {
			d.lease, d.after = &lease{queue: sh.queue, entry: e, options: sub.options}, tx.Commit()
			if a.takeShared(tx, sub, d) {
				a.sendReady(tx)
				return
			}
		}
	}
	sh.wake(tx)
}

func (sh *share) wake(tx *broker.Tx) {
	for _, sub := range sh.members {
		if a := sub.session.attached; a != nil {
			a.refillIfNeeded(tx)
		}
	}
}

// offerAgain makes the members search the queue from its start, because entries have become available again.
func (sh *share) offerAgain(tx *broker.Tx) {
	sh.front, sh.expiry = 0, expiry{}
	for _, sub := range sh.members {
		sub.scan = 0
	}
	sh.wake(tx)
}

// takeShared adds a share's entry to the window. If the client cannot have the entry, it leaves it to other members.
func (a *attachment) takeShared(tx *broker.Tx, sub *subscription, d delivery) bool {
	sh, ordinal := sub.share, d.lease.slot.Ordinal
	if d.Topic != noTopic && !d.expired(tx.Now()) && !a.mayHaveShared(tx, &d) {
		sub.scan = ordinal + 1
		return false
	}
	if former := sh.leases[ordinal]; former != nil {
		former.end(tx)
		d.after = tx.Commit()
	}
	sh.leases[ordinal], d.lease.session = d.lease, a.session
	a.addReady(d)
	return true
}

func (a *attachment) mayHaveShared(tx *broker.Tx, d *delivery) bool {
	if !a.session.hearsMessage(d.message) {
		return false
	} else if d.packet(tx.Now()).Size(a.conn.version) > a.conn.maxSize {
		tx.Lost(countOversized, "MQTT clients left messages above their Maximum Packet Size to other members", "client", a.session.id, "topic", clip(d.Topic))
		return false
	}
	return true
}

// sharedWaiting reports whether one of the session's shares has an entry for it to look at.
func (a *attachment) sharedWaiting(tx *broker.Tx) bool {
	for sub := range a.session.shared {
		if sub.QoS == 0 {
			continue
		} else if _, ok := sub.share.available(tx, &sub.scan); ok {
			return true
		}
	}
	return false
}

// pullShared adds at most n entries of the session's shares to the window. It may release the lock.
func (a *attachment) pullShared(tx *broker.Tx, n int) error {
	effort := pullAtOnce
	for sub := range a.session.shared { // in random order, so that each gets its turn
		for sh := sub.share; n > 0 && effort > 0 && a.readyBytes < maxReadyBytes && sub.QoS > 0; {
			ordinal, ok := sh.available(tx, &sub.scan)
			if !ok {
				break
			}
			d, err := sh.queue.read(tx, ordinal, &sub.options)
			if err != nil || a.ended || sub.share != sh || sub.QoS == 0 {
				return err
			} else if d.lease == nil { // another member has acknowledged it meanwhile
				continue
			}
			effort -= 1 + d.cost()*pullAtOnce/outboxBytes
			if first, _ := sh.available(tx, &sub.scan); first == ordinal && a.takeShared(tx, sub, d) {
				n--
			}
		}
	}
	return nil
}

// returnShared offers the shares' messages of an ended connection to other members. A message that was sent also
// stays with the session, for its next connection, until another member takes it.
func (a *attachment) returnShared(tx *broker.Tx) {
	shares := map[*share]struct{}{}
	for _, d := range a.ready {
		if l := d.lease; l != nil && l.queue.share != nil && l.id == 0 {
			shares[l.queue.share] = struct{}{}
			l.end(tx)
		}
	}
	for _, l := range a.session.leases {
		if l.queue.share != nil {
			shares[l.queue.share] = struct{}{}
		}
	}
	for sh := range shares {
		sh.offerAgain(tx)
	}
}
