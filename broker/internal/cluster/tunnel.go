package cluster

import (
	"context"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/replica"
)

// Tunnel implements [replica.Router].
func (n *Node) Tunnel(ctx context.Context, view replica.View) (replica.Tunnel, error) {
	n.mu.Lock()
	p := n.peers[n.state.leader]
	n.mu.Unlock()
	if p == nil || p.name != view.Leader {
		return nil, replica.ErrNotLeader
	}
	conn, err := n.dial(ctx, link.Tunnel, p.name, p.id, p.address)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// admitClient gives a tunnel to the broker. On a new leader it first waits for the shard to take over. It calls done,
// perhaps twice, once the broker counts the connection, or the connection is closed.
func (n *Node) admitClient(conn *link.Conn, done func()) {
	ctx, cancel := context.WithTimeout(n.ctx, link.HandshakeTime)
	defer cancel()
	var t *leaderTerm
	err := n.await(ctx, func() bool {
		t = n.leaderTerm
		return t != nil || !n.state.leading
	})
	if err != nil || t == nil {
		_ = conn.Close() // it may be closed already
		done()
		return
	}
	go func() {
		t.host.Admit(conn, done)
		done()
	}()
}
