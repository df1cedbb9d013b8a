package server

// A Tx checks the rights of the client whose packet it runs. The rules here are those that it cannot know: whose
// session a client ID is, and what a session may be sent. Messages are routed in the publisher's step and may wait
// on disk, so they are checked against the session's user.

import (
	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

var errOthersSession = &packet.Error{Code: packet.NotAuthorized, Text: "the session with this client ID is another user's"}

// maySubscribe checks a subscription before anything is changed for it. With a target, the user needs the right to
// consume the target's stream. Without one, the user needs the right to read some of the filter's topics.
func maySubscribe(tx *broker.Tx, filter string, t target) (err error) {
	if t.exists() && tx.May(broker.List, t.stream) != nil {
		// The usual error would give the stream's name away.
		return &packet.Error{Code: packet.NotAuthorized, Text: "the user may not consume the stream that captures these topics"}
	} else if t.exists() {
		return tx.May(broker.Consume, t.stream)
	}
	for _, filter := range mqtttopic.ToFilters(filter) {
		if err = tx.User().MaySubscribe(broker.SubscribeOptions{Filter: filter}); err == nil {
			break
		}
	}
	return err
}

// hears reports whether a session gets a new message. An offline session from before the broker had users goes on
// queueing messages. The user who resumes it gets only those that the user may read.
func (s *session) hears(offer *broker.Offer) bool {
	return s.user.HearsOffer(offer) || s.User == "" && s.attached == nil && !offer.Unaddressed
}

// hearsTopic checks a message that has waited, since the user's rights may have changed meanwhile.
func (s *session) hearsTopic(topic string) bool {
	return s.user.IsAdmin() || s.user.Hears(mqtttopic.ToSubject(topic))
}

func (s *session) hearsMessage(m *message) bool {
	return s.hearsTopic(m.Topic) && (m.stream == "" || s.user.Has(broker.Read, m.stream))
}

// claim decides about a user who connects with the session's client ID. The user inherits the session, or gets a
// new one in its place, or is refused.
func (s *session) claim(user *broker.User, cleanStart bool) (inherits bool, _ error) {
	switch ownerRemoved := s.user.MayEnter() != nil; {
	case s.User == user.Name() || s.User == "" || user.Name() == "":
		return true, nil
	case ownerRemoved || cleanStart && user.IsAdmin():
		return false, nil
	}
	return false, errOthersSession
}
