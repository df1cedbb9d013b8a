package server

import (
	"errors"
	"strings"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/subject"
)

const sharePrefix = "$share/"

// subscription is one filter of a session.
type subscription struct {
	session *session
	filter  string // without "$share/" and the group
	group   string // "" unless it is shared
	given   string // the filter as the client wrote it
	sys     []int  // the indexes in sysTopics that it matches
	options

	// A linked subscription gets messages. An unshared one then has fanout, and a shared one has share.
	fanout    *fanout
	place     int   // in fanout.members
	span      *span // its open span in the fanout's queue, or nil
	viaFanout bool  // scratch of route: the fanout holds the message for it

	share  *share
	target target // the consumer group that it reads
	scan   uint64 // the first ordinal in the share's queue that it might take
}

// subscriber is the value of a live subscription in the broker: a fanout, or else a share.
type subscriber struct {
	fanout *fanout
	share  *share
	member *subscription // scratch of route: the share's member whose turn it is
}

// newSubscription parses a filter as a client gave it. The result belongs to no session yet.
func newSubscription(given string) (*subscription, error) {
	sub := &subscription{filter: given, given: given}
	if rest, ok := strings.CutPrefix(given, sharePrefix); ok {
		sub.group, sub.filter, _ = strings.Cut(rest, "/")
		if mqtttopic.Check(sub.group) != nil {
			return nil, errors.New(`a shared subscription is written "$share/<group>/<filter>", with no wildcard in the group`)
		}
	}
	if err := mqtttopic.CheckFilter(sub.filter); err != nil {
		return nil, err
	}
	sub.sys = sysMatches(sub.filter)
	return sub, subject.CheckFilter(mqtttopic.ToFilters(sub.filter)[0])
}

func (sub *subscription) levels() int { return strings.Count(sub.filter, "/") + 1 }

func (sub *subscription) linked() bool { return sub.fanout != nil || sub.share != nil }

func (s *session) addSubscription(sub *subscription) {
	sub.session, s.subscriptions[sub.given] = s, sub
	s.countSubscription(sub, 1)
}

func (s *session) removeSubscription(sub *subscription) {
	delete(s.subscriptions, sub.given)
	s.countSubscription(sub, -1)
}

// countSubscription adds a subscription to the totals if n is 1, and takes it out of them if n is -1.
func (s *session) countSubscription(sub *subscription, n int) {
	s.levels += n * sub.levels()
	s.state.levels += n * sub.levels()
	if sub.sys != nil {
		s.sysFilters += n
	}
	if sub.group == "" {
		s.state.sys.subscriptions += int64(n)
	} else {
		s.state.sys.sharedSubscriptions += int64(n)
	}
}

func (sub *subscription) save(tx *broker.Tx) {
	if s := sub.session; s.durable {
		putState(tx, s.key(tagSubscription, sub.given), asJSON(sub.options))
	}
}

// link makes a subscription get messages. A shared one starts without a target.
func (st *shardState) link(tx *broker.Tx, sub *subscription) {
	if sub.group != "" {
		st.shareNamed(sub.given).join(tx, sub)
		sub.session.shared[sub] = struct{}{}
		return
	}
	st.joinFanout(tx, sub)
}

// subscribeLive makes the broker call route for the messages on a filter. It acts for the broker, because a share has
// many users and a session's user may change. So route checks each message against each session's rights.
func (st *shardState) subscribeLive(tx *broker.Tx, filter string, value subscriber) (live []*broker.Subscription) {
	tx.As(nil, func() {
		for _, filter := range mqtttopic.ToFilters(filter) {
			sub, _ := st.audience.Subscribe(tx, broker.SubscribeOptions{Filter: filter}, value) // newSubscription has checked the filter
			live = append(live, sub)
		}
	})
	return live
}

func unsubscribeLive(tx *broker.Tx, live []*broker.Subscription) {
	for _, sub := range live {
		tx.Unsubscribe(sub)
	}
}

// unlink stops a subscription from getting new messages. Those that it has got stay in the session's backlog.
func (st *shardState) unlink(tx *broker.Tx, sub *subscription) {
	if sub.share != nil {
		delete(sub.session.shared, sub)
		sub.share.leave(tx, sub)
		return
	}
	st.leaveFanout(tx, sub)
}
