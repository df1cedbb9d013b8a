package cluster

import (
	"errors"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// entryOverhead is an upper bound on the bytes that an entry's protocol buffer adds to its data.
const entryOverhead = 32

// raftStorage is a [raft.Storage]. Raft calls it with Node.mu held.
type raftStorage struct{ *Node }

// InitialState gives a commit index that makes Raft apply every change of members but the last before it can
// campaign. With two changes unapplied, this node's majority might not overlap the cluster's.
func (s raftStorage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	r, committed := s.log.Record(), max(s.committed, s.log.KnownCommitted())
	return &pb.HardState{Term: new(r.Term), Vote: new(r.Vote), Commit: new(committed)}, confState(r.Members), nil
}

func confState(m nodefile.Members) *pb.ConfState {
	conf := pb.EnsureConfState(nil)
	for _, node := range m.Nodes {
		if node.Learner {
			conf.Learners = append(conf.Learners, node.ID)
		} else {
			conf.Voters = append(conf.Voters, node.ID)
		}
	}
	return conf
}

func (s raftStorage) Entries(from, before, maxSize uint64) (entries []*pb.Entry, _ error) {
	if floor, _ := s.log.Bounds(); from <= floor {
		return nil, raft.ErrCompacted
	}
	read, err := s.read(from, before-1)
	if errors.Is(err, raft.ErrCompacted) {
		return nil, err
	} else if err != nil {
		panic(err)
	}
	var size uint64
	for _, e := range read {
		size += uint64(len(e.Data)) + entryOverhead
		if size > maxSize && entries != nil {
			break
		}
		kind := pb.EntryNormal
		if e.Membership {
			kind = pb.EntryConfChange
		}
		entries = append(entries, &pb.Entry{Index: new(e.Index), Term: new(e.Term), Type: kind.Enum(), Data: e.Data})
	}
	return entries, nil
}

// read holds up the whole node while it waits for the disk. So if the disk stalls and the entries are only for a
// follower, read reports them as compacted. Raft then sends a copy, which waits without the lock.
func (s raftStorage) read(from, to uint64) ([]replica.Entry, error) {
	if from > s.committed || len(s.unapplied) > 0 || s.installing {
		return s.log.Read(from, to)
	} else if entries := s.log.Recent(from, to); entries != nil {
		return entries, nil
	} else if s.log.Stalled() {
		return nil, raft.ErrCompacted
	}
	var entries []replica.Entry
	done := make(chan error, 1)
	go func() {
		var err error
		entries, err = s.log.Read(from, to)
		done <- err
	}()
	for !s.log.Stalled() {
		select {
		case err := <-done:
			return entries, err
		case <-time.After(tick):
		}
	}
	return nil, raft.ErrCompacted
}

func (s raftStorage) Term(index uint64) (uint64, error) { return s.log.Term(index) }

func (s raftStorage) FirstIndex() (uint64, error) {
	floor, _ := s.log.Bounds()
	return floor + 1, nil
}

func (s raftStorage) LastIndex() (uint64, error) {
	_, last := s.log.Bounds()
	return last, nil
}

// Snapshot has no data. It says where a copy would end now, and the copy that is sent may end later.
func (s raftStorage) Snapshot() (*pb.Snapshot, error) {
	term, err := s.log.Term(s.committed)
	if err != nil {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(s.committed), Term: new(term), ConfState: confState(s.members)}}, nil
}
