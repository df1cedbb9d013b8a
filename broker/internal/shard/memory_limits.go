package shard

import (
	"github.com/weirmq/weir/broker/internal/diagnosis"
	"github.com/weirmq/weir/core"
)

// memoryLimits is the use of each limit at which the engine refuses writes. It is guarded by Shard.mu.
type memoryLimits [2]diagnosis.Memory

// readMemoryLimits brings s.memory up to date. The engine only counts its refusals, so each is dated by the first call
// that follows it. The caller holds s.mu.
func (s *Shard) readMemoryLimits(now int64) memoryLimits {
	var tx core.Tx
	s.engine.Begin(&tx, now)
	values, indexes := tx.ValueTotals(), tx.IndexUsage()
	for i, m := range (memoryLimits{
		{Key: diagnosis.ValueMemory, Used: values.Memory, Limit: values.MaxMemory, Refusals: values.Refused},
		{Key: diagnosis.IndexMemory, Used: indexes.Memory, Limit: indexes.Limit, Refusals: indexes.Refusals},
	}) {
		if m.RefusedAt = s.memory[i].RefusedAt; m.Refusals > s.memory[i].Refusals {
			m.RefusedAt = now
		}
		s.memory[i] = m
	}
	return s.memory
}
