package server

import (
	"fmt"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
)

func TestMessageForOfflineSessionsLooksAtFewOfThem(t *testing.T) {
	const sessions = 1000
	b := adaptertest.Start(t, "adapters: []")
	srv, err := Open(b.Broker, Options{})
	if err != nil {
		t.Fatal(err)
	}
	st := srv.state
	b.Must(func(tx *broker.Tx) error {
		for i := range sessions {
			s := st.newSession(fmt.Sprint(i))
			s.durable, s.Expiry = true, forever
			sub, _ := newSubscription("news/#")
			sub.QoS = 1
			s.addSubscription(sub)
			st.link(tx, sub)
			s.openSpanEarly(tx, sub)
			s.disconnected(tx)
		}
		_, err := tx.PublishNow(broker.Message{Subject: "news.all"}, broker.PublishOptions{})
		if routed := cap(st.routing.recipients); routed > 2*largeFanout {
			t.Errorf("the first message was routed to about %d sessions", routed)
		}
		if f := st.fanouts["news/#"]; f.idle != sessions {
			t.Errorf("%d sessions are idle after it", f.idle)
		}
		if got := tx.BacklogCounts()["mqtt_session_backlog_messages"]; got != sessions {
			t.Errorf("the backlogs have %d messages", got)
		}
		return err
	})
}
