package shard

import "github.com/weirmq/weir/broker/internal/pubsub"

// PublishPrivate is Publish in the name space of SubscribeOptions.Private, where no stream captures a subject. It
// returns the number of subscriptions that get the message.
func (tx *Tx) PublishPrivate(m pubsub.Message) (receivers int, _ error) {
	if err := tx.checkSubject(m.Subject); err != nil {
		return 0, err
	}
	queued := tx.s.offers.add(pubsub.Offer{Message: m, Private: true}, true)
	if queued == nil {
		return 0, nil
	}
	tx.Isolate() // otherwise the offer could go out at the end of somebody else's step
	return queued.to - queued.from, nil
}
