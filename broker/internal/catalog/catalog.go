// Package catalog is the node's view of what broker.yaml declares: the streams, the subjects that they capture,
// and their groups. It converts the declarations for a shard's engine, and describes how a reload changes them.
// It may import core and config.
package catalog

import (
	"time"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

// Streams returns the streams that a configuration declares, in the engine's form.
func Streams(cfg *config.Config) []core.ConfiguredStream {
	streams := make([]core.ConfiguredStream, len(cfg.Streams))
	for i, stream := range cfg.Streams {
		streams[i] = configured(stream)
	}
	return streams
}

// Check refuses declarations that no shard could accept, whatever data it holds.
func Check(cfg *config.Config) error {
	var tx core.Tx
	core.New(core.Options{}).Begin(&tx, time.Now().UnixMilli())
	return tx.CheckConfiguration(Streams(cfg))
}

func configured(stream config.Stream) core.ConfiguredStream {
	r := stream.Retention
	c := core.ConfiguredStream{Name: stream.Name, Subjects: stream.Subjects, Retention: core.Retention{
		MaxAge: r.MaxAge.Milliseconds(), MaxBytes: r.MaxBytes, MaxEntries: r.MaxEntries,
		RefuseWhenFull: r.RefuseWhenFull, KeepUnacked: r.KeepUnacked, DropAcked: r.DropAcked,
		MaxPerSubject: r.MaxPerSubject, RefusePerSubject: r.RefusePerSubject,
	}}
	for _, g := range stream.Groups {
		p := g.Policy
		policy := core.Policy{
			AckWait: p.AckWait.Milliseconds(), MaxDeliveries: p.MaxDeliveries, DeadLetter: p.DeadLetter,
			OrderBy: p.OrderBy, MaxPending: p.MaxPending, ConsumerExpiry: p.ConsumerExpiry.Milliseconds(),
		}
		for _, wait := range p.Backoff {
			policy.Backoff = append(policy.Backoff, wait.Milliseconds())
		}
		c.Groups = append(c.Groups, core.ConfiguredGroup{DeclaredGroup: core.DeclaredGroup{Name: g.Name, StartAtEnd: g.StartAtEnd}, Policy: policy})
	}
	return c
}
