package cluster

import (
	"context"
	"errors"
	"testing"
)

// A follower that is slower than its leader always has more to apply, and its shard must still close.
func TestAShardThatIsClosingGetsNoMoreBatchesAndNoLeaderTerm(t *testing.T) {
	s := script(t)
	s.elect()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, after := range []uint64{1, 2} {
		if batches, term, err := s.Next(ctx, after, nil); !errors.Is(err, context.Canceled) {
			t.Errorf("after %d: got %d batches, a term %t and error %v", after, len(batches), term != nil, err)
		}
	}
}
