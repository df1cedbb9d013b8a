package broker_test

import (
	"iter"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
)

// evenKeeper has subscribers who all have the same number of messages.
type evenKeeper struct{ subscribers, messages int64 }

func (*evenKeeper) Admit(*broker.Tx, string, any) error { return nil }

func (k *evenKeeper) Backlogs(*broker.Tx) map[string]iter.Seq[broker.Backlog] {
	return map[string]iter.Seq[broker.Backlog]{"even": func(yield func(broker.Backlog) bool) {
		for i := int64(0); i < k.subscribers && yield(broker.Backlog{Messages: k.messages}); i++ {
		}
	}}
}

func TestManyBacklogsAreNotCountedForEveryRequest(t *testing.T) {
	for subscribers, want := range map[int64]int64{10_000: 2, 20_000: 1} {
		adaptertest.Start(t, "adapters: []").Must(func(tx *broker.Tx) error {
			k := &evenKeeper{subscribers, 1}
			tx.AddKeeper(k)
			tx.BacklogCounts()
			k.messages = 2
			if got := tx.BacklogCounts()["even_largest_backlog_messages"]; got != want {
				t.Errorf("with %d subscribers got %d messages, want %d", subscribers, got, want)
			}
			return nil
		})
	}
}
