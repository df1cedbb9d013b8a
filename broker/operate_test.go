package broker_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

func TestAnOperatorFreesAFullWindow(t *testing.T) {
	bubble(t, "adapters: []\nstreams: {s: {groups: {g: {}}}}", func(t *testing.T, b *adaptertest.Broker) {
		for range 5 {
			b.Must(add("s", "v"))
		}
		member, err := b.Join(t.Context(), broker.MemberOptions{Stream: "s", Group: "g", Consumer: "m", Window: 1})
		expect(t, err, nil)
		defer member.Close()
		got, err := member.Next(t.Context())
		expect(t, err, nil)
		for i, action := range []func(*broker.Tx, core.ID) (any, error){
			func(tx *broker.Tx, id core.ID) (any, error) { return tx.Skip("s", "g", []core.ID{id}, false) },
			func(tx *broker.Tx, id core.ID) (any, error) { return tx.GiveUp("s", "g", []core.ID{id}, "", false) },
			func(tx *broker.Tx, id core.ID) (any, error) {
				return tx.Seek("s", "g", core.SeekOptions{After: id, MaxSkipped: new(int64(1))})
			},
			func(tx *broker.Tx, id core.ID) (any, error) { return tx.Purge("s", core.PurgeOptions{Through: id}) },
			func(tx *broker.Tx, _ core.ID) (any, error) { return tx.RemoveConsumer("s", "g", "m", false) },
		} {
			held, woken := got[0].ID, make(chan struct{})
			go func() {
				got, err = member.Next(t.Context())
				close(woken)
			}()
			synctest.Wait()
			b.Must(func(tx *broker.Tx) error {
				_, refusal := action(tx, held)
				return refusal
			})
			if <-woken; i < 4 {
				expect(t, err, nil)
				expect(t, got[0].Ordinal, uint64(i+2))
			}
		}
		expect(t, errors.Is(err, broker.ErrRemoved), true)
	})
}
