package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/wal"
)

// A copy is Raft's snapshot message with a description as its data, and then the archive
// of a backup. The receiver answers with a note, which is empty if all is well.

// copyStall is how long a copy may make no progress. The receiver syncs large files meanwhile.
const copyStall = 2 * time.Minute

// copyRoomTime is how long a node waits for room for a copy before it has the leader try again.
const copyRoomTime = 10 * time.Second

// startCopy is called under n.mu.
func (n *Node) startCopy(p *peer, m *pb.Message) {
	if p.copying {
		return // its end is reported as this one's
	}
	p.copying, p.copied = true, n.committed
	ended := n.view.Ended
	n.running.Go(func() {
		ctx, cancel := context.WithCancelCause(p.life)
		defer cancel(nil)
		go n.watchCopy(ctx, cancel, p, ended)
		outcome := raft.SnapshotFinish
		if err := n.sendCopy(ctx, p, m); err != nil {
			outcome = raft.SnapshotFailure
			if errors.Is(err, wal.ErrDamaged) && n.View().Ended == ended { // a later leader's entries may look like damage
				n.Fail(err)
			} else if p.life.Err() == nil {
				n.warn("could not send a copy of the data to node "+p.name, "error", err)
				pause(p.life, redialRefused)
			}
		}
		n.step(func() {
			p.copying = false
			n.raft.ReportSnapshot(p.id, outcome)
		})
	})
}

// watchCopy ends a copy whose sender no longer leads, or whose receiver has fallen silent.
func (n *Node) watchCopy(ctx context.Context, cancel context.CancelCauseFunc, p *peer, ended <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-ended:
			cancel(replica.ErrDeposed)
		case <-time.After(pulseTime):
			n.locked(func() {
				if time.Since(p.heard) > 2*pulseTime {
					cancel(errors.New("it has stopped answering"))
				}
			})
		}
	}
}

func (n *Node) sendCopy(ctx context.Context, p *peer, m *pb.Message) error {
	conn, err := n.dial(ctx, link.Copy, p.name, p.id, p.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if isOlder(conn.Other) {
		return errors.New(olderProblem)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	// The commit index is read after the checkpoint, and so is not before it.
	var described *pb.Snapshot
	snapshot, err := n.Log.Snapshot(func() {
		n.step(func() {
			if data := n.describe(m.GetTerm()); data != nil {
				if described, _ = (storage{n}).Snapshot(); described != nil { // nil says as much as the error
					described.Data, p.copied = data, n.committed
				}
			}
		})
	})
	if err != nil {
		return err
	}
	defer snapshot.Release()
	if m.Snapshot = described; described == nil {
		return replica.ErrDeposed
	}
	n.Logger.Info("sending a copy of the data", "node", p.name, "bytes", snapshot.Size())
	stream := steady{conn}
	if err := new(link.Coder).Write(stream, m); err != nil {
		return err
	}
	if err := backup.Write(ctx, stream, snapshot); err != nil {
		return err
	}
	var problem string
	if err = conn.CloseWrite(); err == nil {
		err = replica.Receive(conn, &problem)
	}
	if err == nil && problem != "" {
		err = errors.New(problem)
	}
	return err
}

// steady is a connection that fails once it has stalled.
type steady struct{ net.Conn }

func (s steady) Read(p []byte) (int, error) {
	_ = s.SetReadDeadline(time.Now().Add(copyStall)) // a closed socket fails the read too
	return s.Conn.Read(p)
}

func (s steady) Write(p []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(copyStall)) // a closed socket fails the write too
	return s.Conn.Write(p)
}

// receiveCopy gives up any copy that is still arriving, whose sender may be gone without a word.
func (n *Node) receiveCopy(p *peer, conn *link.Conn) {
	if earlier := n.arriving.Swap(conn); earlier != nil {
		_ = earlier.Close() // it may be closed already
	}
	n.receiving.Lock()
	defer n.receiving.Unlock()
	var problem string
	size, err := n.takeCopy(p, steady{conn})
	if n.life.Err() != nil {
		return // the next start sees to the files
	} else if err = errors.Join(err, n.Log.Discard()); err != nil {
		problem = err.Error()
		n.warn("could not take a copy of the leader's data", "error", err)
	}
	_ = replica.Send(steady{conn}, problem) // a leader that does not hear tries again
	if disk.Full(err) {
		// The leader sends nothing meanwhile. The wait has an end because its data may shrink.
		_ = conn.Close() // it may be closed already
		ctx, cancel := context.WithTimeout(n.staying, copyRoomTime)
		defer cancel()
		_ = n.awaitRoom(ctx, size) // either way the leader tries again
	}
}

// takeCopy also returns about how large the copy is, if it got that far.
func (n *Node) takeCopy(p *peer, stream io.Reader) (size int64, _ error) {
	m, err := new(link.Coder).Read(stream)
	if err != nil {
		return 0, err
	} else if m.GetType() != pb.MsgSnap || m.GetFrom() != p.id {
		return 0, errors.New("the copy does not start with its description")
	}
	if err := n.Log.Receive(stream, m.GetSnapshot().GetMetadata().GetIndex(), func(stated int64) error {
		if size = stated; !n.hasRoom(size) {
			return fmt.Errorf("a copy of about %d bytes does not fit: %w", size, syscall.ENOSPC)
		}
		return nil
	}); err != nil {
		return size, err
	}
	n.step(func() { n.receive(p, m) })
	// Raft has no use for a copy if the log has got that far meanwhile.
	return size, n.await(context.Background(), func() bool { return !n.installing })
}

// install runs where the log is written.
func (n *Node) install(s *pb.Snapshot) (err error) {
	var leader description
	if err := json.Unmarshal(s.GetData(), &leader); err != nil {
		return err
	}
	base := nodefile.Place{Index: s.GetMetadata().GetIndex(), Term: s.GetMetadata().GetTerm()}
	n.Suspend(func() {
		failed := false
		if err = n.untilItFits(func() error {
			if failed {
				if err := n.Log.Reopen(); err != nil || n.Log.Record().Base == base {
					return err
				}
			}
			failed = true
			return n.Log.Install(base, leader.Members, leader.History)
		}); err != nil {
			n.Fail(err)
			return
		}
		n.dropped.forget()
		n.locked(func() {
			n.committed, n.installing = base.Index, false
			n.apply()
			n.setMembers(leader.Members)
			n.wake()
		})
		n.Logger.Info("installed a copy of the leader's data", "index", base.Index)
	})
	return err
}
