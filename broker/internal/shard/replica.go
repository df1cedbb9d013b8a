package shard

import (
	"context"
	"time"

	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
)

// replicaState is what a Shard has if its log is a cluster's.
//
// On a leader, a Commit counts rounds instead of batches. Every result depends on the open round. A round ends
// when its batch is committed. If it has no batch, it ends when a majority confirms that this node still leads.
// So a leader that has been replaced answers nothing, not even a read.
type replicaState struct {
	node    replica.Node
	applied uint64 // the index of the engine's last batch, while it follows
	after   Commit // this shard's Commits are all greater

	// These are guarded by Shard.mu.
	term      replica.LeaderTerm // nil while it follows, and then fixed
	round     Commit             // the open one
	roundUsed bool               // a result depends on it
	// filesMissing says that the checkpoint names a block file which is gone. The log has yet to show that the
	// file's entries were removed.
	filesMissing bool
}

// OpenReplica returns a Shard that has the node's checkpoint. It takes no work until Follow has returned.
// previous is the node's last Shard, which has been closed, or nil.
func OpenReplica(opts Options, node replica.Node, previous *Shard) (_ *Shard, err error) {
	s, r := newShard(opts), &replicaState{node: node}
	if previous != nil {
		r.after = previous.replica.round
	}
	r.round = r.after + 1
	s.replica, s.gate, s.log = r, commit.NewGate(r.after), replicatedLog{s}
	c := &s.checkpoints
	if c.store, err = node.Store(); err != nil {
		return nil, err
	}
	manifest := c.store.Manifest()
	if err := c.source.Restore(s.blockAccess(), manifest, c.store.Sections); err != nil {
		return nil, err
	}
	r.applied, r.filesMissing = manifest.Index, len(c.source.Missing()) > 0
	s.start()
	return s, nil
}

// Follow applies the batches that the leader commits. It returns nil once this node leads and the engine has the
// whole log. The shard then takes work, and fails with [replica.ErrDeposed] when the node stops leading.
func (s *Shard) Follow(ctx context.Context, host replica.Host) error {
	for {
		batches, term, err := s.replica.node.Next(ctx, s.replica.applied, host)
		if err == nil {
			err = s.apply(batches, term)
		}
		if err != nil {
			return err
		} else if term != nil {
			s.background.Go(func() { s.failWhenDeposed(term) })
			return nil
		}
	}
}

func (s *Shard) failWhenDeposed(term replica.LeaderTerm) {
	select {
	case <-term.Done():
		s.Fail(replica.ErrDeposed)
	case <-s.stopping:
	}
}

// apply takes the result of [replica.Node.Next].
func (s *Shard) apply(batches [][]byte, term replica.LeaderTerm) error {
	c, r := &s.checkpoints, s.replica
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, batch := range batches {
		if err := s.engine.Apply(batch); err != nil {
			s.gate.Shut(err) // no checkpoint may take half a batch
			return err
		}
		r.applied++
		c.logged += int64(len(batch))
		s.meter.log(len(batch))
	}
	r.filesMissing = r.filesMissing && len(c.source.Missing()) > 0
	if r.filesMissing && term != nil {
		return errFreed(c.source.Missing()[0])
	} else if r.filesMissing {
		return nil
	}
	r.term = term
	s.engine.Deadline() // empties the engine's list of groups whose timers have changed
	if c.wanted() {
		commit.Signal(c.due)
	}
	s.appended = true
	s.throttleAppends()
	return nil
}

// follows reports whether the shard is a replica that does not lead. The caller holds s.mu.
func (s *Shard) follows() bool { return s.replica != nil && s.replica.term == nil }

// CheckConfiguration returns the error that Tx.Configure would. It works on a follower too.
func (s *Shard) CheckConfiguration(streams []core.ConfiguredStream) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var tx core.Tx
	s.engine.Begin(&tx, time.Now().UnixMilli())
	return tx.CheckConfiguration(streams)
}

// endRound returns the open round and starts the next. It returns 0 if nothing depends on the open round.
// The caller holds s.mu.
func (r *replicaState) endRound(hasBatch bool) (ended Commit) {
	if r.roundUsed || hasBatch {
		ended, r.round, r.roundUsed = r.round, r.round+1, false
	}
	return ended
}

// CommitExclusive implements [replica.Host].
func (s *Shard) CommitExclusive(commit func() error) bool {
	sealed := false
	return s.onCommitter(func() error {
		_, err := s.commitOpenBatch(func() { s.engine.Seal(nil); sealed = true })
		if err == nil && sealed {
			err = commit()
		}
		return err
	}) && sealed
}

// replicatedLog is a batchLog whose Append returns once a majority has the batch.
type replicatedLog struct{ s *Shard }

func (l replicatedLog) Append(batch []byte) error { return l.s.replica.term.Commit(batch) }
func (replicatedLog) Sync() error                 { return nil }
func (replicatedLog) Close() error                { return nil }

func (l replicatedLog) DropThrough(index uint64) error {
	return l.s.replica.node.DropThrough(index, l.s.refusesAppends())
}
