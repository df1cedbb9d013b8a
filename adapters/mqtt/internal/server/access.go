package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

var errOthersSession = &packet.Error{Code: packet.NotAuthorized, Text: "the session with this client ID is another user's"}

// logIn is called outside a Tx. A client that a certificate has logged in may give a name without a password.
func (c *conn) logIn(ctx context.Context, p *packet.Connect) error {
	socket := c.wire.Conn
	if p.Password != nil || p.Username != nil && socket.User().Name() == "" {
		if err := socket.Login(ctx, *cmp.Or(p.Username, new("")), string(p.Password)); err != nil {
			return err
		}
	}
	if err := socket.User().MayEnter(); err != nil || p.Will == nil {
		return err
	}
	return mayPublish(socket.User(), p.Will.Topic, new(mqtttopic.Mapper))
}

// mayPublish goes by the topic that a delayed message is for.
func mayPublish(user *broker.User, topic string, names *mqtttopic.Mapper) error {
	if user.IsAdmin() {
		return nil
	} else if strings.HasPrefix(topic, delayPrefix) {
		var err error
		if _, topic, err = parseDelay(topic); err != nil {
			return err
		}
	}
	return user.MayPublish(names.ToSubject(topic))
}

// maySubscribe needs the right to consume the target's stream, or without one to hear some of the filter's topics.
func (c *conn) maySubscribe(filter string, t target) error {
	if t.exists() && !c.session.user.Has(broker.List, t.stream) {
		return &packet.Error{Code: packet.NotAuthorized, Text: "the user may not consume the stream that captures these topics"}
	} else if t.exists() {
		return c.wire.Conn.Require(broker.Consume, t.stream)
	}
	var err error
	if slices.ContainsFunc(mqtttopic.ToFilters(filter), func(filter string) bool {
		err = c.session.user.MaySubscribe(broker.SubscribeOptions{Filter: filter})
		return err == nil
	}) {
		return nil
	}
	return err
}

// hears reports whether a session is given an offer. One from before the broker had users
// goes on queueing messages, of which the user who resumes it gets those that they may have.
func (s *session) hears(offer *broker.Offer) bool {
	return s.user.HearsOffer(offer) || s.User == "" && s.conn == nil && !offer.Unaddressed
}

// hearsTopic is for a message that has waited, while the session's rights may have changed.
func (s *session) hearsTopic(topic string) bool {
	return s.user.IsAdmin() || s.user.Hears(mqtttopic.ToSubject(topic))
}

func (s *session) hearsMessage(m *message) bool {
	return s.hearsTopic(m.Topic) && (m.stream == "" || s.user.Has(broker.Read, m.stream))
}

// claim returns whether a user who connects gets the session, or else must start anew, or an error if neither.
func (s *session) claim(user *broker.User, cleanStart bool) (inherits bool, _ error) {
	switch {
	case s.User == user.Name() || s.User == "" || user.Name() == "":
		return true, nil
	case s.user.MayEnter() != nil || cleanStart && user.IsAdmin(): // the first: its own has been removed
		return false, nil
	}
	return false, errOthersSession
}
