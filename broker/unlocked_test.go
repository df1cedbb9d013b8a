package broker_test

import (
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
)

func TestUnlockedLetsOthersCommitBetweenTwoSteps(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		expect(t, b.Do(t.Context(), func(tx *broker.Tx) error {
			expect(t, add("s", "first")(tx), nil)
			tx.Unlocked(func() {
				expect(t, length(b, "s"), 1)
				expect(t, b.Do(t.Context(), add("s", "other")), nil)
			})
			return add("s", "last")(tx)
		}), nil)
		expect(t, length(b, "s"), 3)
	})
}
