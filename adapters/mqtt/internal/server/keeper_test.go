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
	b.Must(func(tx *broker.Tx) error {
		for id, filter := range map[string]string{"a": "t", "b": "t", "c": "$share/g/t"} {
			sub, _ := newSubscription(srv.newSession(id), filter)
			sub.QoS = 1
			srv.link(tx, sub)
		}
		if err := srv.fits(tx, "t", 3*queueCost); !errors.Is(err, core.ErrFull) {
			t.Errorf("with too little room got %v", err)
		}
		return errors.Join(srv.fits(tx, "t", 4*queueCost), srv.fits(tx, "unheard", -1))
	})
}
