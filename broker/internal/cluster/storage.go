package cluster

import (
	"errors"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// storage is a [raft.Storage]. Raft calls it under Node.mu.
type storage struct{ *Node }

// InitialState has Raft apply all changes of members but the last before it can campaign. With
// two of them unapplied, its majority need not share a node with the cluster's.
func (s storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	r, committed := s.Log.Record(), max(s.committed, s.Log.Settled())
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

func (s storage) Entries(from, before, maxSize uint64) (entries []*pb.Entry, _ error) {
	if floor, _ := s.Log.Bounds(); from <= floor {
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
		if size += uint64(len(e.Data)) + entryOverhead; size > maxSize && entries != nil {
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

// read gives up on a stalled disk if the entries are only wanted for a follower, since the whole
// node waits meanwhile. Raft then turns to a copy, which waits without the lock.
func (s storage) read(from, to uint64) ([]replica.Entry, error) {
	if from > s.committed || len(s.unapplied) > 0 || s.installing {
		return s.Log.Read(from, to)
	} else if entries := s.Log.Recent(from, to); entries != nil {
		return entries, nil
	} else if s.Log.Stalled() {
		return nil, raft.ErrCompacted
	}
	var entries []replica.Entry
	done := make(chan error, 1)
	go func() {
		var err error
		entries, err = s.Log.Read(from, to)
		done <- err
	}()
	for !s.Log.Stalled() {
		select {
		case err := <-done:
			return entries, err
		case <-time.After(tick):
		}
	}
	return nil, raft.ErrCompacted
}

// entryOverhead is at least what an entry's protocol buffer has beside its data.
const entryOverhead = 32

func (s storage) Term(index uint64) (uint64, error) { return s.Log.Term(index) }

func (s storage) FirstIndex() (uint64, error) {
	floor, _ := s.Log.Bounds()
	return floor + 1, nil
}

func (s storage) LastIndex() (uint64, error) {
	_, last := s.Log.Bounds()
	return last, nil
}

// Snapshot only says where a copy would end now. The one that is sent may end later.
func (s storage) Snapshot() (*pb.Snapshot, error) {
	term, err := s.Log.Term(s.committed)
	if err != nil {
		return nil, raft.ErrSnapshotTemporarilyUnavailable
	}
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(s.committed), Term: new(term), ConfState: confState(s.members)}}, nil
}

// raftLogger drops what Raft narrates, which names nodes by their numbers. The node logs what matters.
type raftLogger struct{}

func (raftLogger) Debug(...any)                      {}
func (raftLogger) Debugf(string, ...any)             {}
func (raftLogger) Info(...any)                       {}
func (raftLogger) Infof(string, ...any)              {}
func (raftLogger) Warning(...any)                    {}
func (raftLogger) Warningf(string, ...any)           {}
func (raftLogger) Error(...any)                      {}
func (raftLogger) Errorf(string, ...any)             {}
func (raftLogger) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (raftLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (raftLogger) Panic(args ...any)                 { panic(fmt.Sprint(args...)) }
func (raftLogger) Panicf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
