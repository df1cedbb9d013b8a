package cluster

import (
	"context"
	"errors"
	"net"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/wal"
)

// A leader sends a copy of its data to a node that needs entries which the log no longer has. The copy has a
// connection of its own. It starts with Raft's snapshot message, which carries a description, and goes on with a
// backup archive. The receiver answers with a string: its error, or "" for success.

// copyIdleTime is how long a copy may make no progress. It allows for the receiver's syncs of large files.
const copyIdleTime = 2 * time.Minute

// startCopy sends a copy in the background, and then tells Raft the outcome. The caller holds n.mu.
func (n *Node) startCopy(p *peer, m *pb.Message) {
	if p.copying {
		return // Raft gets the outcome of the copy that is under way
	}
	p.copying, p.copyEnd = true, n.committed
	viewEnded := n.view.Ended
	n.running.Go(func() {
		ctx, cancel := context.WithCancelCause(p.ctx)
		defer cancel(nil)
		go func() { cancel(n.watchCopy(ctx, p, viewEnded)) }()
		outcome := raft.SnapshotFinish
		if err := n.sendCopy(ctx, p, m); err != nil {
			outcome = raft.SnapshotFailure
			if errors.Is(err, wal.ErrDamaged) && n.View().Ended == viewEnded { // a later leader's entries may look like damage
				n.Fail(err)
			} else if p.ctx.Err() == nil {
				n.warn("could not send a copy of the data to node "+p.name, "error", err)
				sleep(p.ctx, refusedPause)
			}
		}
		n.withRaft(func() {
			p.copying = false
			n.raft.ReportSnapshot(p.id, outcome)
		})
	})
}

// watchCopy waits for a reason to end a copy.
func (n *Node) watchCopy(ctx context.Context, p *peer, viewEnded <-chan struct{}) error {
	for silent := false; !silent; {
		select {
		case <-ctx.Done():
			return nil
		case <-viewEnded:
			return replica.ErrDeposed
		case <-time.After(peerTimeout):
			n.locked(func() { silent = time.Since(p.heardAt) > 2*peerTimeout })
		}
	}
	return errors.New("it has stopped answering")
}

func (n *Node) sendCopy(ctx context.Context, p *peer, m *pb.Message) error {
	conn, err := n.dial(ctx, link.Copy, p.name, p.id, p.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer conn.CloseWith(ctx)()
	if isOlder(conn.Other) {
		return errors.New(olderProblem)
	}

	// The copy ends at the commit index. That is read after the checkpoint is taken, so it is not below the checkpoint.
	m.Snapshot = nil
	snapshot, err := n.log.Snapshot(func() {
		n.withRaft(func() {
			described, err := raftStorage{n}.Snapshot()
			if data := n.describe(m.GetTerm()); err == nil && data != nil {
				described.Data = data
				m.Snapshot, p.copyEnd = described, n.committed
			}
		})
	})
	if err != nil {
		return err
	}
	defer snapshot.Release()
	if m.Snapshot == nil {
		return replica.ErrDeposed
	}
	n.Logger.Info("sending a copy of the data", "node", p.name, "bytes", snapshot.Size())
	if err := new(link.Codec).Write(copyConn{conn}, m); err != nil {
		return err
	} else if err := backup.Write(ctx, copyConn{conn}, snapshot); err != nil {
		return err
	} else if err := conn.CloseWrite(); err != nil {
		return err
	}
	var problem string
	if err := replica.Receive(conn, &problem); err != nil || problem == "" {
		return err
	}
	return errors.New(problem)
}

// copyConn is a connection whose reads and writes each fail after copyIdleTime.
type copyConn struct{ net.Conn }

func (c copyConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(copyIdleTime)) // a closed socket fails the read too
	return c.Conn.Read(p)
}

func (c copyConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(copyIdleTime)) // a closed socket fails the write too
	return c.Conn.Write(p)
}
