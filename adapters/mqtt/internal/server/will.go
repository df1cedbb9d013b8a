package server

import (
	"errors"
	"strings"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// checkWill refuses a will, which may be nil, that could not be published as things stand.
func (srv *Server) checkWill(tx *broker.Tx, will *packet.Publish) error {
	if will == nil {
		return nil
	}
	m := messageFrom(will, tx.Now())
	if strings.HasPrefix(m.Topic, delayPrefix) {
		_, m.Topic, _ = parseDelay(m.Topic) // checkConnect has passed it
	}
	return srv.checkLater(tx, &m)
}

// publishWill loses no will to a full disk. Sessions get it out of the disk's reserve. If
// its stream cannot take it, it waits as a delayed message, and is retained at once so that
// it does not later replace what the client has published since.
func (srv *Server) publishWill(tx *broker.Tx, m *message, from string) {
	err := srv.publishUnasked(tx, &publication{message: *m, from: from, accepted: true})
	if err != nil && !errors.Is(err, broker.ErrDenied) {
		tx.Lost(countPostponed, "delayed MQTT messages or wills are kept until they can be published", "cause", err)
		if m.Retain && !strings.HasPrefix(m.Topic, delayPrefix) {
			srv.retainUnasked(tx, m)
			m.Retain = false
		}
		err = srv.keepDelayed(tx, &delayed{at: tx.Now() + firstRetry}, m)
	}
	if err != nil {
		tx.Lost(countRefused, "MQTT messages were refused", "client", from, "topic", clip(m.Topic), "reason", err)
	}
}
