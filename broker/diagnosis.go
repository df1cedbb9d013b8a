package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/weirmq/weir/broker/internal/diagnosis"
	"github.com/weirmq/weir/broker/internal/shard"
	"github.com/weirmq/weir/internal/replica"
)

type (
	// DiagnoseOptions says what Broker.Diagnose covers.
	DiagnoseOptions = shard.DiagnoseOptions
	// Diagnosis is what needs attention, the worst first.
	Diagnosis = diagnosis.Report
	// Finding is one thing that needs attention or is worth knowing.
	Finding = diagnosis.Finding
	// BridgeFacts is what a diagnosis needs to know of a bridge.
	BridgeFacts = diagnosis.Bridge
	// Sample is the state of a group, a stream or the broker at one time.
	Sample = diagnosis.Sample
)

// Diagnose says what needs attention, as docs/diagnosis.md describes. A user gets the findings about the streams that
// they may describe. A monitor gets all, and those about bridges and the cluster too. On a node that does not lead,
// Diagnose reports that there is no leader, so call it there only if none can be reached.
func (b *Broker) Diagnose(ctx context.Context, opts DiagnoseOptions) (Diagnosis, error) {
	user := b.actor.User()
	if err := user.MayEnter(); err != nil {
		return Diagnosis{}, err
	}
	report := Diagnosis{Limit: cmp.Or(max(opts.Limit, 0), 100)}
	s, err := b.shard()
	if err == nil {
		err = s.Diagnose(ctx, b.actor, opts, &report)
	}
	var cluster replica.Status
	monitor, now := user.MayMonitor() == nil, time.Now().UnixMilli()
	if monitor && b.node.cluster != nil {
		cluster = b.node.cluster.raft.Status()
	}
	if errors.Is(err, ErrNotLeader) || errors.Is(err, ErrDeposed) {
		report = Diagnosis{Limit: report.Limit}
		report.NoLeader(cluster)
	} else if err != nil {
		return Diagnosis{}, err
	}
	if monitor && opts.Stream == "" {
		report.Cluster(now, cluster)
		for _, bridge := range opts.Bridges {
			report.Bridge(now, bridge)
		}
	}
	report.Finish()
	return report, nil
}

// History returns the last hour of a group, the oldest sample first. With an empty group it returns that of the
// stream, and with an empty stream too that of the whole broker, which is for monitors. The history starts anew when
// the broker starts or fails over.
func (b *Broker) History(stream, group string) ([]Sample, error) {
	s, err := b.shard()
	if err != nil {
		return nil, err
	}
	return s.History(b.actor, stream, group)
}
