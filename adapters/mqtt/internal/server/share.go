package server

import (
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// share is the shared subscriptions with one group name and filter, which are its members. Each message goes to one
// member, unless the members get it through a consumer group.
//
// A message at QoS 1 or 2 stays in the share's queue until a member acknowledges it. Members take messages while their
// windows have room. A share without members gets no new messages, and keeps those that it has for the next member.
type share struct {
	state   *shardState
	name    string // the filter as clients write it
	live    []*broker.Subscription
	members []*subscription
	targets map[target]int // the number of members with each target
	turn    int

	queue  *queue            // nil until it is needed
	leases map[uint64]*lease // by ordinal
	front  uint64            // no entry before it is available
	expiry expiry

	leftAt   int64 // when its last member left, or 0
	endTimer *broker.Timer
}

func (st *shardState) shareNamed(name string) *share {
	if st.shares[name] == nil {
		st.shares[name] = &share{state: st, name: name, targets: map[target]int{}, leases: map[uint64]*lease{}}
	}
	return st.shares[name]
}

func (sh *share) save(tx *broker.Tx) {
	putState(tx, sharePrefixKey+sh.name, joinNumbers("", sh.queue.number, uint64(sh.leftAt)))
}

func (sh *share) join(tx *broker.Tx, sub *subscription) {
	if len(sh.members) == 0 {
		sh.live = sh.state.subscribeLive(tx, sub.filter, subscriber{share: sh})
		tx.Unschedule(sh.endTimer)
		sh.leftAt = 0
		if sh.queue != nil {
			sh.save(tx)
		}
	}
	sub.share, sub.target, sub.scan, sh.members = sh, target{}, 0, append(sh.members, sub)
	sh.targets[target{}]++
}

// setTarget changes the consumer group that a member reads.
func (sh *share) setTarget(sub *subscription, t target) {
	sh.dropTarget(sub.target)
	sub.target = t
	sh.targets[t]++
}

func (sh *share) dropTarget(t target) {
	sh.targets[t]--
	if sh.targets[t] == 0 {
		delete(sh.targets, t)
	}
}

func (sh *share) leave(tx *broker.Tx, sub *subscription) {
	sh.dropTarget(sub.target)
	sub.share, sub.target = nil, target{}
	sh.members = slices.DeleteFunc(sh.members, func(other *subscription) bool { return other == sub })
	if len(sh.members) == 0 {
		unsubscribeLive(tx, sh.live)
		sh.lastMemberLeft(tx)
	}
}

// lastMemberLeft ends the share if it is empty. Otherwise it keeps the messages for as long as a session may last.
func (sh *share) lastMemberLeft(tx *broker.Tx) {
	if sh.dropIfUnused(tx) {
		return
	}
	if sh.leftAt == 0 {
		sh.leftAt = tx.Now()
		sh.save(tx)
	}
	if most := sh.state.opts.MaxSessionExpiry; most != 0 {
		sh.endTimer = schedule(tx, sh.leftAt+1000*int64(most), sh.expire)
	}
}

// expire ends a share without members, unless a former member still holds one of its messages.
func (sh *share) expire(tx *broker.Tx) {
	if len(sh.leases) > 0 {
		sh.endTimer = schedule(tx, tx.Now()+expireEvery, sh.expire)
		return
	}
	countDiscarded(tx, sh.size(tx).messages, sh.name)
	sh.drop(tx)
}

func (sh *share) dropIfUnused(tx *broker.Tx) bool {
	unused := len(sh.members) == 0 && len(sh.leases) == 0 && sh.size(tx).messages == 0
	if unused {
		sh.drop(tx)
	}
	return unused
}

func (sh *share) drop(tx *broker.Tx) {
	tx.Unschedule(sh.endTimer)
	delete(sh.state.shares, sh.name)
	if sh.queue != nil {
		tx.DeleteState(sharePrefixKey + sh.name)
		sh.queue.share = nil
		sh.queue.released(tx)
	}
}

// groupsReading appends the targets through which members get a stream's entries. It leaves out a group that does
// not exist, unless a connected member is about to create it. The share queues the entries instead.
func (sh *share) groupsReading(tx *broker.Tx, stream string, targets []target) []target {
	for t := range sh.targets {
		present := func(sub *subscription) bool { return sub.target == t && sub.session.attached != nil }
		if t.exists() && t.stream == stream && (tx.CheckGroup(t.stream, t.group) == nil || slices.ContainsFunc(sh.members, present)) {
			targets = append(targets, t)
		}
	}
	return targets
}

// next returns the member whose turn it is. It skips members that are offline or busy, if there are others.
// It returns nil if no member may have the offer, or if all get it from a consumer group.
func (sh *share) next(tx *broker.Tx, offer *broker.Offer) *subscription {
	var reading []target
	if offer.ID != (core.ID{}) {
		reading = sh.groupsReading(tx, offer.Stream, make([]target, 0, 2))
		if len(reading) == len(sh.targets) {
			return nil
		}
	}
	best, bestRank := 0, -1
	for i := 1; i <= len(sh.members) && bestRank < 2; i++ {
		at, rank := (sh.turn+i)%len(sh.members), 0
		sub := sh.members[at]
		switch a := sub.session.attached; {
		case a == nil && sub.QoS == 0, slices.Contains(reading, sub.target), !sub.session.hears(offer):
			continue
		case a != nil && (sub.QoS == 0 || a.room() > 0 && !a.behind):
			rank = 2
		case a != nil:
			rank = 1
		}
		if rank > bestRank {
			best, bestRank = at, rank
		}
	}
	if bestRank < 0 {
		return nil
	}
	sh.turn = best
	return sh.members[best]
}
