package cluster

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/disk"
)

// stallingDisk does not tell its free space while stalled is set.
type stallingDisk struct {
	disk.OS
	stalled atomic.Bool
}

func (d *stallingDisk) FreeSpace(string) (int64, error) {
	for d.stalled.Load() {
		time.Sleep(tick)
	}
	return 1 << 40, nil
}

// withStallingLeader runs test on a fake clock, with a leader whose followers have all its entries.
func withStallingLeader(t *testing.T, test func(s scripted, stalled *atomic.Bool)) {
	synctest.Test(t, func(t *testing.T) {
		d := new(stallingDisk)
		s := scriptWith(t, disk.Setup{FS: d})
		defer d.stalled.Store(false)
		s.Suspend = func(do func()) { do() }
		s.elect()
		s.hear(nodeC, pb.MsgAppResp, 2)
		s.running.Go(s.tickLoop)
		s.running.Go(s.diskLoop)
		test(s, &d.stalled)
	})
}

// pass lets time go by, in which both followers answer heartbeats and report that condition of their disks.
func (s scripted) pass(d time.Duration, condition replica.Disk) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(heartbeatTicks * tick) {
		for _, id := range []uint64{nodeB, nodeC} {
			s.peers[id].reportedDisk.Store(uint32(condition))
			s.hear(id, pb.MsgHeartbeatResp, 0)
		}
	}
}

// sent empties the queues to both followers, and reports whether they had a message of that kind.
func (s scripted) sent(kind pb.MessageType) (found bool) {
	for _, id := range []uint64{nodeB, nodeC} {
		for _, m := range append(s.peers[id].control.take(nil), s.peers[id].entries.take(nil)...) {
			found = found || m.GetType() == kind
		}
	}
	return found
}

// An election needs quick syncs, so a cluster that lost its leader now would have none until the disks recover.
func TestALeaderStaysWhileItsFollowersDisksAreSlow(t *testing.T) {
	withStallingLeader(t, func(s scripted, _ *atomic.Bool) {
		s.withRaft(func() { must(s.t, s.raft.Propose([]byte("a batch"))) })
		if s.pass(10*time.Second, replica.DiskStalled); !s.View().Local {
			s.t.Fatal("it has stepped down, though both followers answer")
		}
	})
}

func TestALeaderHandsOverOnlyToDisksThatStayBetter(t *testing.T) {
	withStallingLeader(t, func(s scripted, stalled *atomic.Bool) {
		stalled.Store(true)
		for !s.log.Stalled() {
			s.pass(tick, replica.DiskOK)
		}
		if s.pass(diskCheckEvery+diskReportEvery, replica.DiskOK); s.sent(pb.MsgTimeoutNow) {
			s.t.Fatal("it handed over before the followers could report the same stall")
		}
		for range 3 {
			s.pass(time.Second, replica.DiskStalled)
			if s.pass(2*time.Second, replica.DiskOK); s.sent(pb.MsgTimeoutNow) {
				s.t.Fatal("it handed over to a follower whose every sync takes 3 s")
			}
		}
		if s.pass(5*time.Second, replica.DiskOK); !s.sent(pb.MsgTimeoutNow) {
			s.t.Fatal("it has not handed over to followers that have recovered")
		}
	})
}

func TestAStalledLeaderSendsEntriesFromMemoryRatherThanACopy(t *testing.T) {
	withStallingLeader(t, func(s scripted, stalled *atomic.Bool) {
		s.withRaft(func() { must(s.t, s.raft.Propose([]byte("a batch"))) })
		s.hear(nodeB, pb.MsgAppResp, 3)
		s.until(func() bool { return s.committed == 3 })
		stalled.Store(true)
		for !s.log.Stalled() {
			s.pass(tick, replica.DiskStalled)
		}
		s.withRaft(func() {
			if entries, err := (raftStorage{s.Node}).Entries(3, 4, messageSize); err != nil || len(entries) != 1 {
				s.t.Errorf("got %d entries and the error %v", len(entries), err)
			}
		})
	})
}
