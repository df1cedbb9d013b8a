package cluster

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/raftlog"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// Raft assumes that no node forgets what it has synced. A node that starts from an old copy of
// its directory has forgotten, and can help to elect a leader that lacks committed entries.
// Raft would then overwrite those entries elsewhere, or take different entries for equal. Two
// checks prevent that. A node votes for no candidate that lacks an entry which any node has
// said is committed. And it compares each leader's history with its own before it follows.

// description is what a leader says of its log. It travels as the data of a message's snapshot:
// in a copy, and in the first append or heartbeat of each term on each connection.
type description struct {
	nodefile.Members
	History   nodefile.History `json:"history"`
	Committed uint64           `json:"committed"`
}

// beginTerm is called under n.mu when the node is elected, before its first entry is written.
func (n *Node) beginTerm(term uint64) {
	n.led = nodefile.Term{Index: n.last + 1, Term: term, Tag: rand.Uint64()>>11 | 1} // exact in any reader of JSON
	n.Log.LearnTags(nodefile.History{n.led})
	n.required, n.withheld = nodefile.Place{}, 0
}

// describe returns nil unless the node leads that term. The caller holds n.mu.
func (n *Node) describe(term uint64) []byte {
	if !n.state.leading || n.state.term != term {
		return nil
	}
	history := append(n.Log.History().Through(n.led.Index-1), n.led)
	data, _ := json.Marshal(description{n.members, history, n.committed}) // which has nothing that JSON cannot hold
	return data
}

// introduce readies messages for a connection on which the leader of the term described has been
// introduced, and updates that. It leaves out those of a term that ended before its introduction.
func (n *Node) introduce(messages []*pb.Message, described *uint64) []*pb.Message {
	kept := messages[:0]
	for _, m := range messages {
		if kind := m.GetType(); (kind == pb.MsgApp || kind == pb.MsgHeartbeat) && m.GetTerm() != *described {
			n.mu.Lock()
			data := n.describe(m.GetTerm())
			n.mu.Unlock()
			if data == nil {
				continue
			}
			m.Snapshot, *described = &pb.Snapshot{Data: data}, m.GetTerm()
		}
		kept = append(kept, m)
	}
	return kept
}

// checkLeader stops the node for good, and reports false, if m describes a log that contradicts
// this node's. The caller holds n.mu.
func (n *Node) checkLeader(p *peer, m *pb.Message) bool {
	var leader description
	if json.Unmarshal(m.GetSnapshot().GetData(), &leader) != nil || len(leader.History) == 0 {
		return true
	}
	committed := max(n.committed, n.Log.Settled())
	shared, current := committed, m.GetTerm() >= n.state.term
	if !current { // a deposed leader may lack what was committed after its time
		shared = min(committed, leader.Committed)
	}
	if shared > 0 && n.Log.History().Contradicts(leader.History, shared) {
		n.bar(fmt.Sprintf("node %q has stopped so as not to discard committed entries: it has entries through %d, and the log of the leader, %q, contradicts them. "+
			"Members must have started from old copies of their data directories. This directory is intact, and may hold acknowledged messages that the cluster has lost. "+
			"To read them, or to found the cluster anew from them, delete the file %s in it and run it as a single node. To give them up, %s",
			n.Config.Node, committed, p.name, nodefile.Name, raftlog.Replacing))
		return false
	}
	if current {
		n.Log.LearnTags(leader.History)
		term, _ := leader.History.At(leader.Committed)
		n.required, n.withheld = nodefile.Place{Index: leader.Committed, Term: term.Term}, 0
	}
	return true
}

// require takes another node's word that an entry is committed. While there is a leader, that
// node is for the leader to judge. The caller holds n.mu.
func (n *Node) require(committed nodefile.Place) {
	if n.view.Leader == "" && n.required.Before(committed) {
		n.required = committed
	}
}

// withheldQuietly is how many requests for votes are dropped before a warning. A few are usual after a restart.
const withheldQuietly = 6

// unelectable reports whether m asks for a vote for a node that lacks a committed entry. The caller holds n.mu.
func (n *Node) unelectable(m *pb.Message) bool {
	if !asksForVote(m) || !(nodefile.Place{Index: m.GetIndex(), Term: m.GetLogTerm()}).Before(n.required) {
		return false
	}
	if n.withheld++; n.withheld > withheldQuietly {
		n.warn("the election waits for a node that has all committed entries; start the members that are down", "committed", n.required.Index)
	}
	return true
}

func asksForVote(m *pb.Message) bool {
	return m.GetType() == pb.MsgPreVote || m.GetType() == pb.MsgVote
}
