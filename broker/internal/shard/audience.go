package shard

import "github.com/weirmq/weir/broker/internal/pubsub"

// Audience is a set of live subscriptions that receive each message in one call. Each subscription has a value of
// type T. It suits a protocol that chooses among subscribers, merges what they get, or stores it for them.
type Audience[T any] struct {
	receive func(*Tx, pubsub.Offer, []T)
	matched []T
}

type audience interface{ deliver(*Tx, pubsub.Offer) }

// inAudience is the owner of an Audience's Subscription.
type inAudience[T any] struct {
	audience *Audience[T]
	value    T
}

// NewAudience returns an Audience that calls receive once for each message, at the end of the step that published
// it. receive gets the values of the matching subscriptions, in a slice that it may reorder and must not keep.
// Its Tx acts for the broker, and its changes are part of the publisher's step. It must not call Step.
func NewAudience[T any](receive func(tx *Tx, offer pubsub.Offer, matched []T)) *Audience[T] {
	return &Audience[T]{receive: receive}
}

// Subscribe adds a subscription, as Tx.Subscribe does.
func (a *Audience[T]) Subscribe(tx *Tx, opts SubscribeOptions, value T) (*Subscription, error) {
	o := &tx.s.offers
	sub, err := tx.Subscribe(opts, func(pubsub.Offer) {
		a.matched = append(a.matched, value)
		if len(a.matched) == 1 {
			o.audiences = append(o.audiences, a)
		}
	})
	if err == nil {
		sub.owner = inAudience[T]{a, value}
	}
	return sub, err
}

// AppendMatches appends the values of the Audience's subscriptions to a subject. It is for sending a message to
// this Audience alone. It leaves out subscriptions that were made with a Match function.
func (a *Audience[T]) AppendMatches(tx *Tx, values []T, subject string) []T {
	o := &tx.s.offers
	o.found = o.live.AppendMatches(o.found[:0], subject)
	for _, sub := range o.found {
		if owner, ok := sub.owner.(inAudience[T]); ok && owner.audience == a {
			values = append(values, owner.value)
		}
	}
	clear(o.found)
	return values
}

func (a *Audience[T]) deliver(tx *Tx, offer pubsub.Offer) {
	a.receive(tx, offer, a.matched)
	clear(a.matched)
	a.matched = a.matched[:0]
}
