package server

import "github.com/weirmq/weir/broker"

// pullAtOnce bounds the entries of a share that a member looks at in one step.
const pullAtOnce = 1024

func (sh *share) ownQueue(tx *broker.Tx) *queue {
	if sh.queue == nil {
		sh.queue = sh.srv.newQueue(tx)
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
func (sh *share) oldest(tx *broker.Tx) (parcel, error) {
	ordinal, ok := sh.available(tx, new(uint64))
	if !ok || sh.leases[ordinal] != nil {
		return parcel{}, nil
	}
	return sh.queue.read(tx, ordinal, nil)
}

func (sh *share) discard(tx *broker.Tx, p parcel) { sh.queue.remove(tx, &p.lease.entry) }

// movable reports whether another member may take over a lease on a share's entry. MQTT
// forbids that for a message that has been sent at QoS 2.
func (l *lease) movable() bool { return l.session.conn == nil && l.options.QoS < 2 }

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
func (sh *share) added(tx *broker.Tx, sub *subscription, p parcel, e entry) {
	if c := sub.session.conn; c != nil && c.room() > 0 && !c.behind {
		if ordinal, _ := sh.available(tx, &sub.scan); ordinal == e.slot.Ordinal {
			p.lease, p.after = &lease{queue: sh.queue, entry: e, options: sub.options}, tx.Commit()
			if c.takeShared(tx, sub, p) {
				c.pump(tx)
				return
			}
		}
	}
	sh.wake(tx)
}

func (sh *share) wake(tx *broker.Tx) {
	for _, sub := range sh.members {
		if c := sub.session.conn; c != nil {
			c.planRefill(tx)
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
func (c *conn) takeShared(tx *broker.Tx, sub *subscription, p parcel) bool {
	sh, ordinal := sub.share, p.lease.slot.Ordinal
	if p.Topic != noTopic && !p.expired(tx.Now()) && !c.mayHaveShared(tx, &p) {
		sub.scan = ordinal + 1
		return false
	}
	if former := sh.leases[ordinal]; former != nil {
		former.end(tx)
	}
	sh.leases[ordinal], p.lease.session = p.lease, c.session
	c.line(p)
	return true
}

func (c *conn) mayHaveShared(tx *broker.Tx, p *parcel) bool {
	if !c.session.hearsMessage(p.message) {
		return false
	} else if p.packet(tx.Now()).Size(c.version) > c.maxSize {
		tx.Lost(countPassed, "MQTT clients left messages above their Maximum Packet Size to other members", "client", c.session.id, "topic", clip(p.Topic))
		return false
	}
	return true
}

// sharedWaiting reports whether one of the session's shares has an entry for it to look at.
func (c *conn) sharedWaiting(tx *broker.Tx) bool {
	for sub := range c.session.shared {
		if sub.QoS == 0 {
			continue
		} else if _, ok := sub.share.available(tx, &sub.scan); ok {
			return true
		}
	}
	return false
}

// pullShared lines up at most n entries of the session's shares. It may let others run.
func (c *conn) pullShared(tx *broker.Tx, n int) error {
	effort := pullAtOnce
	for sub := range c.session.shared { // in random order, so that each gets its turn
		for sh := sub.share; n > 0 && effort > 0 && c.aheadBytes < aheadBytes && sub.QoS > 0; {
			ordinal, ok := sh.available(tx, &sub.scan)
			if !ok {
				break
			}
			p, err := sh.queue.read(tx, ordinal, &sub.options)
			if err != nil || c.ended || sub.share != sh || sub.QoS == 0 {
				return err
			} else if p.lease == nil { // another member has acknowledged it meanwhile
				continue
			}
			effort -= 1 + p.cost()*pullAtOnce/outboxBytes
			if first, _ := sh.available(tx, &sub.scan); first == ordinal && c.takeShared(tx, sub, p) {
				n--
			}
		}
	}
	return nil
}

// returnShared lets other members have what a connection that has ended held of shares.
// Until one takes a message that was sent, the session keeps it for its next connection.
func (c *conn) returnShared(tx *broker.Tx) {
	shares := map[*share]struct{}{}
	for _, p := range c.ahead {
		if l := p.lease; l != nil && l.queue.share != nil && l.id == 0 {
			shares[l.queue.share] = struct{}{}
			l.end(tx)
		}
	}
	for _, l := range c.session.leases {
		if l.queue.share != nil {
			shares[l.queue.share] = struct{}{}
		}
	}
	for sh := range shares {
		sh.offerAgain(tx)
	}
}
