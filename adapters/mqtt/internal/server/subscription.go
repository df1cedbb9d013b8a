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
	options

	// While it is linked it has either taps and a feed, or a share.
	taps  []*broker.Subscription
	feed  *feed
	span  *span // its open one in the feed's queue, or nil
	takes bool  // scratch of route: the feed holds the message for it

	share  *share
	target target // the consumer group that it reads
	scan   uint64 // it cannot take any entry of the share's queue before this
}

// tap is what the broker's trie finds: a subscription or a share.
type tap struct {
	sub   *subscription
	share *share
}

// newSubscription returns why a filter, as a client gave it, is not sound.
func newSubscription(s *session, given string) (*subscription, error) {
	sub := &subscription{session: s, filter: given, given: given}
	if rest, ok := strings.CutPrefix(given, sharePrefix); ok {
		sub.group, sub.filter, _ = strings.Cut(rest, "/")
		if mqtttopic.Check(sub.group) != nil {
			return nil, errors.New(`a shared subscription is written "$share/<group>/<filter>", with no wildcard in the group`)
		}
	}
	if err := mqtttopic.CheckFilter(sub.filter); err != nil {
		return nil, err
	}
	return sub, subject.CheckFilter(mqtttopic.ToFilters(sub.filter)[0])
}

func (sub *subscription) levels() int { return strings.Count(sub.filter, "/") + 1 }

func (sub *subscription) linked() bool { return sub.taps != nil || sub.share != nil }

// add puts a subscription into its session, or with -1 takes it out.
func (sub *subscription) add(sign int) {
	s := sub.session
	if s.subscriptions[sub.given] = sub; sign < 0 {
		delete(s.subscriptions, sub.given)
	}
	s.levels += sign * sub.levels()
	s.srv.levels += sign * sub.levels()
}

func (sub *subscription) save(tx *broker.Tx) {
	if s := sub.session; s.durable {
		put(tx, s.key(tagSubscription, sub.given), asJSON(sub.options))
	}
}

// link makes a subscription get messages. A shared one starts without a target.
func (srv *Server) link(tx *broker.Tx, sub *subscription) {
	if sub.group != "" {
		srv.shareNamed(sub.given).join(tx, sub)
		sub.session.shared[sub] = struct{}{}
		return
	}
	if sub.feed = srv.feeds[sub.filter]; sub.feed == nil {
		sub.feed = new(feed)
		srv.feeds[sub.filter] = sub.feed
	}
	sub.feed.subscriptions++
	sub.taps = srv.tap(tx, sub.filter, tap{sub: sub})
}

func (srv *Server) tap(tx *broker.Tx, filter string, value tap) (taps []*broker.Subscription) {
	for _, filter := range mqtttopic.ToFilters(filter) {
		live, _ := srv.audience.Subscribe(tx, broker.SubscribeOptions{Filter: filter}, value) // newSubscription has checked it
		taps = append(taps, live)
	}
	return taps
}

func untap(tx *broker.Tx, taps []*broker.Subscription) {
	for _, live := range taps {
		tx.Unsubscribe(live)
	}
}

// unlink stops new messages. Those that wait for the session stay in its backlog.
func (srv *Server) unlink(tx *broker.Tx, sub *subscription) {
	if sub.share != nil {
		delete(sub.session.shared, sub)
		sub.share.leave(tx, sub)
		return
	}
	sub.closeSpan(tx)
	if sub.feed.subscriptions--; sub.feed.subscriptions == 0 {
		delete(srv.feeds, sub.filter)
	}
	untap(tx, sub.taps)
	sub.taps, sub.feed = nil, nil
}
