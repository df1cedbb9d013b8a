package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/broker/internal/cluster/internal/link"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
	"github.com/weirmq/weir/internal/storage/nodefile"
)

// copySpaceTime is how long a node waits for space after a copy did not fit. The wait has a limit because the
// leader's data may have shrunk.
const copySpaceTime = 10 * time.Second

// receiveCopy first ends any copy that is still arriving, since its sender may have died silently.
func (n *Node) receiveCopy(p *peer, conn *link.Conn) {
	if earlier := n.incomingCopy.Swap(conn); earlier != nil {
		_ = earlier.Close() // it may be closed already
	}
	n.receiving.Lock()
	defer n.receiving.Unlock()
	size, err := n.storeCopy(p, copyConn{conn})
	if n.ctx.Err() != nil {
		return // the next start installs or discards the files
	}
	var problem string
	err = errors.Join(err, n.log.Discard())
	if err != nil {
		problem = err.Error()
		n.warn("could not take a copy of the leader's data", "error", err)
	}
	_ = replica.Send(copyConn{conn}, problem) // a leader that gets no answer tries again
	if disk.Full(err) {
		// The disk counts as full during this wait, so the leader does not start another copy.
		_ = conn.Close() // it may be closed already
		ctx, cancel := context.WithTimeout(n.space.waits, copySpaceTime)
		defer cancel()
		_ = n.awaitSpace(ctx, size) // the leader tries again either way
	}
}

// storeCopy puts a copy on the disk, offers it to Raft, and waits for any installation. It returns the approximate
// size of the copy, if it got far enough to learn that.
func (n *Node) storeCopy(p *peer, stream io.Reader) (size int64, _ error) {
	m, err := new(link.Codec).Read(stream)
	if err != nil {
		return 0, err
	} else if m.GetType() != pb.MsgSnap || m.GetFrom() != p.id {
		return 0, errors.New("the copy does not start with its description")
	}
	err = n.log.Receive(stream, m.GetSnapshot().GetMetadata().GetIndex(), func(stated int64) error {
		size = stated
		if !n.hasSpace(size) {
			return fmt.Errorf("a copy of about %d bytes does not fit: %w", size, syscall.ENOSPC)
		}
		return nil
	})
	if err != nil {
		return size, err
	}
	n.withRaft(func() { n.receive(p, m) }) // Raft ignores the copy if the log has caught up meanwhile
	return size, n.await(context.Background(), func() bool { return !n.installing })
}

// installCopy replaces the node's data with the stored copy. It runs on writeLoop's goroutine.
func (n *Node) installCopy(s *pb.Snapshot) (err error) {
	var leader description
	if err := json.Unmarshal(s.GetData(), &leader); err != nil {
		return err
	}
	base := nodefile.Place{Index: s.GetMetadata().GetIndex(), Term: s.GetMetadata().GetTerm()}
	retrying := false
	install := func() error {
		if retrying {
			// Reopen finishes the installation if the failed attempt had updated the record.
			if err := n.log.Reopen(); err != nil || n.log.Record().Base == base {
				return err
			}
		}
		retrying = true
		return n.log.Install(base, leader.Members, leader.History)
	}
	n.Suspend(func() {
		err = n.retryWhileFull(install)
		if err != nil {
			n.Fail(err)
			return
		}
		n.droppedFiles.Clear()
		n.locked(func() {
			n.committed, n.installing = base.Index, false
			n.apply()
			n.setMembers(leader.Members)
		})
		n.Logger.Info("installed a copy of the leader's data", "index", base.Index)
	})
	return err
}
