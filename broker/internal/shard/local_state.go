package shard

import (
	"time"

	"github.com/weirmq/weir/core"
)

// LocalState returns what SetState stored under a key, or "". It works on a follower too, whose copy may be behind.
// The value need not be durable yet.
func (s *Shard) LocalState(key string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var tx core.Tx
	s.engine.Begin(&tx, time.Now().UnixMilli())
	value, _ := tx.State(key)
	return value
}
