package cluster

import (
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/replica"
)

const (
	tick           = 20 * time.Millisecond
	heartbeatTicks = 5
	// A follower campaigns after between electionTicks and twice as many without a word from the leader.
	electionTicks = 40
	electionTime  = electionTicks * tick

	// messageSize takes in a whole segment, so that one is read once for a follower that is behind.
	messageSize   = 6 << 20
	inFlightSize  = 16 << 20
	inFlightCount = 256
)

// state is Raft's, as of the last step.
type state struct {
	term, leader uint64
	leading      bool
	transferring bool
}

// startRaft is for a node whose record names a cluster. It does nothing the second time.
func (n *Node) startRaft() {
	n.locked(func() {
		if n.raft != nil {
			return
		}
		record := n.Log.Record()
		_, n.last = n.Log.Bounds()
		n.committed = max(n.start, record.Base.Index, record.Members.Index)
		var err error
		n.raft, err = raft.NewRawNode(&raft.Config{
			ID: n.id, Storage: storage{n}, Applied: n.committed, Logger: raftLogger{},
			ElectionTick: electionTicks, HeartbeatTick: heartbeatTicks,
			MaxSizePerMsg: messageSize, MaxInflightMsgs: inFlightCount, MaxInflightBytes: inFlightSize,
			AsyncStorageWrites: true, PreVote: true, CheckQuorum: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		})
		if err != nil {
			panic(err)
		}
		n.waiting = "it is a member, and waits for a copy of the leader's data"
		n.setMembers(record.Members)
	})
}

// step runs do under n.mu if Raft is running, and reports whether it did.
func (n *Node) step(do func()) (ran bool) {
	n.locked(func() {
		if ran = n.raft != nil; ran {
			do()
		}
	})
	return ran
}

// locked runs do under n.mu unless the node has stopped, and then does all that Raft
// asks for. Raft has no way to fail but to panic.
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
		n.observe()
	}()
	if n.life.Err() == nil {
		do()
		n.drain()
	}
}

func (n *Node) drain() {
	for n.raft != nil && n.raft.HasReady() && n.life.Err() == nil {
		ready := n.raft.Ready()
		// What follows may show a later leader's entries as committed.
		n.observe()
		for _, m := range ready.Messages {
			switch m.GetTo() {
			case raft.LocalAppendThread:
				n.write(m)
			case raft.LocalApplyThread:
				n.unapplied = append(n.unapplied, m)
				n.apply()
			default:
				n.send(m)
			}
		}
		if len(ready.ReadStates) > 0 && n.tenure != nil {
			n.tenure.confirmed(ready.ReadStates)
		}
	}
}

// deliver passes on the messages that were waiting for the disk.
func (n *Node) deliver(responses []*pb.Message) {
	for _, m := range responses {
		if m.GetTo() == n.id {
			_ = n.raft.Step(m) // which refuses only a node that is no longer a member
		} else {
			n.send(m)
		}
	}
}

// apply takes note of committed entries. The broker reads their batches at its own pace. It stops
// at a change of members that is not recorded yet, and is called again once that is.
func (n *Node) apply() {
	defer n.wake()
	for len(n.unapplied) > 0 && !n.recording {
		m := n.unapplied[0]
		for _, e := range m.GetEntries() {
			if e.GetIndex() <= n.committed || n.installing { // a copy includes them all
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

// observe brings the tenure and the view up to date with Raft.
func (n *Node) observe() {
	var now state
	if n.raft != nil && n.life.Err() == nil {
		s := n.raft.BasicStatus()
		now = state{s.GetTerm(), s.Lead, s.RaftState == raft.StateLeader, s.LeadTransferee != raft.None}
	}
	leader := n.Config.Node
	if p := n.peers[now.leader]; !now.leading {
		// A learner does not campaign, and so would never give up on a leader.
		if leader = ""; p != nil && time.Since(p.heard) < 2*electionTime {
			leader = p.name
		}
	}
	if now == n.state && leader == n.view.Leader {
		return
	}
	if n.tenure != nil && (!now.leading || now.term != n.state.term) {
		n.endTenure()
	}
	if now.leading && now.term != n.led.Term {
		n.beginTerm(now.term)
	}
	if now.term != n.state.term || leader != n.view.Leader {
		n.announce(leader, now.term)
		close(n.endView)
		n.endView = make(chan struct{})
		n.view = replica.View{Leader: leader, Local: now.leading, Ended: n.endView}
		for _, p := range n.peers {
			p.mark = mark{n.committed, time.Now()}
		}
	}
	n.state = now
	n.wake()
}

func (n *Node) announce(leader string, term uint64) {
	if leader != "" {
		n.Logger.Info("the cluster has a leader", "leader", leader, "term", term)
	} else if n.view.Leader != "" && n.life.Err() == nil {
		n.Logger.Warn("this node knows of no leader, and serves no client until it does")
	}
}

// View implements [replica.Operator].
func (n *Node) View() replica.View {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.view
}

func (n *Node) tickLoop() {
	defer n.locked(func() {}) // so that whoever waits sees the end
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			n.step(func() {
				if n.observeDisks(); !n.writes.backedUp() { // each campaign would add to them
					n.raft.Tick()
				}
				if n.watchMajority(); n.state.leading {
					n.watchFollowers()
					n.yieldForDisk()
				}
			})
		case <-n.life.Done():
			return
		}
	}
}
