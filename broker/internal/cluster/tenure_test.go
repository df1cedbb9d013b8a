package cluster

import (
	"context"
	"errors"
	"testing"
)

// A follower that is slower than its leader always has more to apply, and its broker must still close.
func TestABrokerThatIsClosingGetsNoMoreBatchesAndNoTenure(t *testing.T) {
	s := script(t)
	s.elect()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, after := range []uint64{1, 2} {
		if batches, tenure, err := s.Next(ctx, after, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("after %d: got %d batches, tenure %t and error %v", after, len(batches), tenure != nil, err)
		}
	}
}
