package cluster

import (
	"fmt"
	"io"
	"log"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/replica"
)

const (
	tick           = 20 * time.Millisecond
	heartbeatTicks = 5
	// A follower campaigns when it has not heard from the leader for between electionTicks and twice as many.
	electionTicks = 40
	electionTime  = electionTicks * tick

	// messageSize holds a whole segment, so that a segment is read only once for a follower that is behind.
	messageSize   = 6 << 20
	inFlightSize  = 16 << 20
	inFlightCount = 256
)

// raftLogger drops Raft's own log, which names nodes by their IDs. Its Panic methods still panic.
var raftLogger = &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}

// state is what updateView last read from Raft.
type state struct {
	term, leader uint64
	leading      bool
	transferring bool
}

// startRaft starts Raft on a node that belongs to a cluster. It does nothing the second time.
func (n *Node) startRaft() {
	n.locked(func() {
		if n.raft != nil {
			return
		}
		record := n.log.Record()
		_, n.last = n.log.Bounds()
		n.committed = max(n.startIndex, record.Base.Index, record.Members.Index)
		var err error
		n.raft, err = raft.NewRawNode(&raft.Config{
			ID: n.id, Storage: raftStorage{n}, Applied: n.committed, Logger: raftLogger,
			ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks,
			MaxSizePerMsg: messageSize, MaxInflightMsgs: inFlightCount, MaxInflightBytes: inFlightSize,
			AsyncStorageWrites: true, PreVote: true, CheckQuorum: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		})
		if err != nil {
			panic(err)
		}
		n.whyNotMember = "it is a member, and waits for a copy of the leader's data"
		n.setMembers(record.Members)
	})
}

// withRaft is locked for a function that needs Raft. It does nothing until Raft has started.
func (n *Node) withRaft(do func()) {
	n.locked(func() {
		if n.raft != nil {
			do()
		}
	})
}

// locked calls do with n.mu held, unless the node has stopped, and then does whatever Raft asks for.
// Raft reports a failure by panicking, so a panic here stops the node and not the process.
func (n *Node) locked(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	defer func() {
		if reason := recover(); reason != nil {
			err, ok := reason.(error)
			if !ok {
				err = fmt.Errorf("%v", reason)
			}
			n.Fail(fmt.Errorf("replication has stopped: %w", err))
		}
		n.updateView()
	}()
	if n.ctx.Err() == nil {
		do()
		n.processReady()
	}
}

// processReady hands each of Raft's messages to the log's writer, to apply or to a peer.
func (n *Node) processReady() {
	for n.raft != nil && n.raft.HasReady() && n.ctx.Err() == nil {
		ready := n.raft.Ready()
		// A deposed leader's term must end first, since these messages may commit a later leader's entries.
		n.updateView()
		for _, m := range ready.Messages {
			switch m.GetTo() {
			case raft.LocalAppendThread:
				n.queueWrite(m)
			case raft.LocalApplyThread:
				n.unapplied = append(n.unapplied, m)
				n.apply()
			default:
				n.send(m)
			}
		}
		if n.leaderTerm != nil {
			n.leaderTerm.takeConfirmations(ready.ReadStates)
		}
	}
}

// deliver passes on the messages that were waiting for a write or an apply.
func (n *Node) deliver(responses []*pb.Message) {
	for _, m := range responses {
		if m.GetTo() == n.id {
			_ = n.raft.Step(m) // it fails only if this node is no longer a member
		} else {
			n.send(m)
		}
	}
}

// apply advances n.committed over the unapplied entries. The shard reads their batches later, with Next.
// apply stops at a change of members that has not been saved, and is called again after the save.
func (n *Node) apply() {
	defer n.wake()
	for len(n.unapplied) > 0 && !n.savingMembers {
		m := n.unapplied[0]
		for _, e := range m.GetEntries() {
			if e.GetIndex() <= n.committed || n.installing { // the copy includes them all
				continue
			} else if e.GetType() == pb.EntryConfChange && !n.applyChange(e) {
				return
			}
			n.committed = e.GetIndex()
		}
		n.unapplied = slices.Delete(n.unapplied, 0, 1)
		n.deliver(m.GetResponses())
	}
}

// updateView brings n.state, n.view and n.leaderTerm up to date with Raft.
func (n *Node) updateView() {
	var now state
	if n.raft != nil && n.ctx.Err() == nil {
		s := n.raft.BasicStatus()
		now = state{s.GetTerm(), s.Lead, s.RaftState == raft.StateLeader, s.LeadTransferee != raft.None}
	}
	var leader string
	if now.leading {
		leader = n.name
	} else if p := n.peers[now.leader]; p != nil && time.Since(p.heardAt) < 2*electionTime {
		leader = p.name // the time limit is for a learner, whose Raft never gives up on a leader
	}
	if now == n.state && leader == n.view.Leader {
		return
	}
	if !now.leading || now.term != n.state.term {
		n.endLeaderTerm()
	}
	if now.leading && now.term != n.lastLed.Term {
		n.tagTerm(now.term)
	}
	if now.term != n.state.term || leader != n.view.Leader {
		if leader != "" {
			n.Logger.Info("the cluster has a leader", "leader", leader, "term", now.term)
		} else if n.view.Leader != "" && n.ctx.Err() == nil {
			n.Logger.Warn("this node knows of no leader, and serves no client until it does")
		}
		n.leaders.note(leader)
		close(n.endView)
		n.endView = make(chan struct{})
		n.view = replica.View{Leader: leader, Local: now.leading, Ended: n.endView}
		for _, p := range n.peers {
			p.target = target{n.committed, time.Now()}
		}
	}
	n.state = now
	n.wake()
}

// View implements [replica.Operator].
func (n *Node) View() replica.View {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.view
}

func (n *Node) tickLoop() {
	defer n.locked(func() {}) // ends the leaderTerm and the view
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			n.withRaft(n.tick)
		case <-n.ctx.Done():
			return
		}
	}
}

func (n *Node) tick() {
	n.observeDisks()
	if !n.writesBackedUp() { // each campaign would queue another write
		n.raft.Tick()
	}
	n.checkMajoritySpace()
	n.updatePositions()
	if n.state.leading {
		n.sendCommitNotices()
		n.watchFollowers()
		n.handOverForDisk()
		n.remindSuccessor()
	}
}
