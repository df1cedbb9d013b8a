package server

import "github.com/weirmq/weir/broker"

// pullAtOnce bounds the entries of a share that a member looks at in one step.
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

func (sh *share) discard(tx *broker.Tx, p delivery) { sh.queue.remove(tx, &p.lease.entry) }

// movable reports whether another member may take over a lease on a share's entry. MQTT
// forbids that for a message that has been sent at QoS 2.
func (l *lease) movable() bool { return l.session.attached == nil && l.options.QoS < 2 }

// available returns the first entry from a member's place on that it could take, and moves
// that place up to it.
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

// added hands the newest entry to the member whose turn it is, or has any member fetch it.
func (sh *share) added(tx *broker.Tx, sub *subscription, p delivery, e entry) {
	if a := sub.session.attached; a != nil && a.room() > 0 && !a.behind {
		if ordinal, _ := sh.available(tx, &sub.scan); ordinal == e.slot.Ordinal {
			p.lease, p.after = &lease{queue: sh.queue, entry: e, options: sub.options}, tx.Commit()
			if a.takeShared(tx, sub, p) {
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

// offerAgain has the members look at the queue from its start, since entries have become available.
func (sh *share) offerAgain(tx *broker.Tx) {
	sh.front, sh.expiry = 0, expiry{}
	for _, sub := range sh.members {
		sub.scan = 0
	}
	sh.wake(tx)
}

// takeShared lines up the entry at a member's place, or leaves it to others if the client cannot have it.
func (a *attachment) takeShared(tx *broker.Tx, sub *subscription, p delivery) bool {
	sh, ordinal := sub.share, p.lease.slot.Ordinal
	if p.Topic != noTopic && !p.expired(tx.Now()) && !a.mayHaveShared(tx, &p) {
		sub.scan = ordinal + 1
		return false
	}
	if former := sh.leases[ordinal]; former != nil {
		former.end(tx)
	}
	sh.leases[ordinal], p.lease.session = p.lease, a.session
	a.addReady(p)
	return true
}

func (a *attachment) mayHaveShared(tx *broker.Tx, p *delivery) bool {
	if !a.session.hearsMessage(p.message) {
		return false
	} else if p.packet(tx.Now()).Size(a.conn.version) > a.conn.maxSize {
		tx.Lost(countOversized, "MQTT clients left messages above their Maximum Packet Size to other members", "client", a.session.id, "topic", clip(p.Topic))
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

// pullShared lines up at most n entries of the session's shares. It may let others run.
func (a *attachment) pullShared(tx *broker.Tx, n int) error {
	effort := pullAtOnce
	for sub := range a.session.shared { // in random order, so that each gets its turn
		for sh := sub.share; n > 0 && effort > 0 && a.readyBytes < maxReadyBytes && sub.QoS > 0; {
			ordinal, ok := sh.available(tx, &sub.scan)
			if !ok {
				break
			}
			p, err := sh.queue.read(tx, ordinal, &sub.options)
			if err != nil || a.ended || sub.share != sh || sub.QoS == 0 {
				return err
			} else if p.lease == nil { // another member has acknowledged it meanwhile
				continue
			}
			effort -= 1 + p.cost()*pullAtOnce/outboxBytes
			if first, _ := sh.available(tx, &sub.scan); first == ordinal && a.takeShared(tx, sub, p) {
				n--
			}
		}
	}
	return nil
}

// returnShared lets other members have what a connection that has ended held of shares.
// Until one takes a message that was sent, the session keeps it for its next connection.
func (a *attachment) returnShared(tx *broker.Tx) {
	shares := map[*share]struct{}{}
	for _, p := range a.ready {
		if l := p.lease; l != nil && l.queue.share != nil && l.id == 0 {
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
