package cluster

import (
	"encoding/json"
	"math/rand/v2"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// Raft assumes that no node forgets what it has synced. A node that starts from an old copy of its directory has
// forgotten, and can help to elect a leader that lacks committed entries. Raft would then overwrite those entries
// on other nodes, or mistake different entries for equal ones. Two checks prevent that:
//
//   - A node does not vote for a candidate that lacks an entry which any node has reported as committed.
//   - A node compares each leader's history of terms with its own before it follows that leader.

// quietVoteRequests is how many requests for votes are dropped without a warning. A few are usual after a restart.
const quietVoteRequests = 6

// description is what a leader says about its log. It travels in a message's Snapshot.Data: in a copy, and in the
// first append or heartbeat of each term on each connection.
type description struct {
	nodefile.Members
	History   nodefile.History `json:"history"`
	Committed uint64           `json:"committed"`
}

// tagTerm gives a random tag to a term that this node has won, before the term's first entry is written.
// The caller holds n.mu.
func (n *Node) tagTerm(term uint64) {
	n.lastLed = nodefile.Term{Index: n.last + 1, Term: term, Tag: rand.Uint64()>>11 | 1} // 53 bits are exact in any reader of JSON
	n.log.LearnTags(nodefile.History{n.lastLed})
	n.required, n.droppedVoteRequests = nodefile.Place{}, 0
}

// describe returns an encoded description, or nil unless the node leads that term. The caller holds n.mu.
func (n *Node) describe(term uint64) []byte {
	if !n.state.leading || n.state.term != term {
		return nil
	}
	history := append(n.log.History().Through(n.lastLed.Index-1), n.lastLed)
	data, _ := json.Marshal(description{n.members, history, n.committed}) // this type always encodes
	return data
}

// attachDescriptions adds a description to the first append or heartbeat of each term. describedTerm is the latest
// term described on the connection. Appends and heartbeats are dropped if their term has ended undescribed.
func (n *Node) attachDescriptions(messages []*pb.Message, describedTerm *uint64) []*pb.Message {
	kept := messages[:0]
	for _, m := range messages {
		if kind := m.GetType(); (kind == pb.MsgApp || kind == pb.MsgHeartbeat) && m.GetTerm() != *describedTerm {
			n.mu.Lock()
			data := n.describe(m.GetTerm())
			n.mu.Unlock()
			if data == nil {
				continue
			}
			m.Snapshot, *describedTerm = &pb.Snapshot{Data: data}, m.GetTerm()
		}
		kept = append(kept, m)
	}
	return kept
}

// checkHistory stops the node for good, and reports false, if m shows that this node's log or the leader's has lost
// synced entries. The caller holds n.mu.
func (n *Node) checkHistory(p *peer, m *pb.Message) bool {
	switch kind := m.GetType(); {
	case m.GetSnapshot() != nil && !n.checkDescription(p, m):
	case kind == pb.MsgAppResp && n.state.leading && m.GetTerm() == n.state.term && !m.GetReject() && m.GetIndex() > n.last:
		n.cancel(n.forbidRestart("node %q has lost entries that it had sent as the leader, as when a machine is rolled back; %s", n.name, raftlog.HowToReplace))
	case kind == pb.MsgHeartbeat && m.GetTerm() >= n.state.term && m.GetCommit() > n.last:
		// A heartbeat's commit index covers only entries that this node has acknowledged.
		n.cancel(n.forbidRestart("the log of node %q has lost entries that it had told the leader were synced; %s", n.name, raftlog.HowToReplace))
	default:
		return true
	}
	return false
}

// checkDescription is checkHistory for the description in m.
func (n *Node) checkDescription(p *peer, m *pb.Message) bool {
	var leader description
	if json.Unmarshal(m.GetSnapshot().GetData(), &leader) != nil || len(leader.History) == 0 {
		return true
	}
	committed := max(n.committed, n.log.KnownCommitted())
	shared, current := committed, m.GetTerm() >= n.state.term
	if !current { // a deposed leader may lack what was committed after its term
		shared = min(committed, leader.Committed)
	}
	if shared > 0 && n.log.History().Contradicts(leader.History, shared) {
		n.cancel(n.forbidRestart("node %q has stopped so as not to discard committed entries: it has entries through %d, and the log of the leader, %q, contradicts them. "+
			"Members must have started from old copies of their data directories. This directory is intact, and may hold acknowledged messages that the cluster has lost. "+
			"To read them, or to found the cluster anew from them, delete the file %s in it and run it as a single node. To give them up, %s",
			n.name, committed, p.name, nodefile.Name, raftlog.HowToReplace))
		return false
	}
	if current {
		n.log.LearnTags(leader.History)
		term, _ := leader.History.At(leader.Committed)
		n.required, n.droppedVoteRequests = nodefile.Place{Index: leader.Committed, Term: term.Term}, 0
	}
	return true
}

// requireOfCandidates takes another node's word that an entry is committed. While there is a leader, only the
// leader's word counts. The caller holds n.mu.
func (n *Node) requireOfCandidates(committed nodefile.Place) {
	if n.view.Leader == "" && n.required.Before(committed) {
		n.required = committed
	}
}

// dropsVoteRequest reports whether m asks for a vote for a node that lacks a committed entry. The caller holds n.mu.
func (n *Node) dropsVoteRequest(m *pb.Message) bool {
	candidateLast := nodefile.Place{Index: m.GetIndex(), Term: m.GetLogTerm()}
	if !asksForVote(m) || !candidateLast.Before(n.required) {
		return false
	}
	n.droppedVoteRequests++
	if n.droppedVoteRequests > quietVoteRequests {
		n.warn("the election waits for a node that has all committed entries; start the members that are down", "committed", n.required.Index)
	}
	return true
}

func asksForVote(m *pb.Message) bool {
	return m.GetType() == pb.MsgPreVote || m.GetType() == pb.MsgVote
}
