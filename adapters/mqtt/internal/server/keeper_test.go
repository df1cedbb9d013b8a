package server

import (
	"errors"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

func TestMessageIsRefusedIfTheStateHasNoRoomForItsQueues(t *testing.T) {
	b := adaptertest.Start(t, "adapters: []")
	srv, err := Open(b.Broker, Options{})
	if err != nil {
		t.Fatal(err)
	}
	st := srv.state
	b.Must(func(tx *broker.Tx) error {
		for id, filter := range map[string]string{"a": "t", "b": "t", "c": "$share/g/t"} {
			sub, _ := newSubscription(filter)
			sub.session, sub.QoS = st.newSession(id), 1
			st.link(tx, sub)
		}
		if err := st.fits(tx, "t", 3*queueCost); !errors.Is(err, core.ErrFull) {
			t.Errorf("with too little room got %v", err)
		}
		return errors.Join(st.fits(tx, "t", 4*queueCost), st.fits(tx, "unheard", -1))
	})
}
