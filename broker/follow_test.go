package broker_test

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal"
)

// node is a [replica.Node] and its [replica.LeaderTerm], whose cluster is the test.
type node struct {
	replica.Node
	log      *wal.Log
	inbox    chan [][]byte // what it is to follow, and closed for it to lead
	batches  [][]byte      // what it has committed
	replaced atomic.Bool   // another leads, and it has not been told
}

func (n *node) Store() (checkpoint.Store, error) { return n.log.Checkpoints(), nil }
func (n *node) LowOnDisk() bool                  { return false }
func (n *node) Done() <-chan struct{}            { return nil }

func (n *node) Next(ctx context.Context, _ uint64, _ replica.Host) ([][]byte, replica.LeaderTerm, error) {
	select {
	case batches, following := <-n.inbox:
		if following {
			return batches, nil, nil
		}
		return nil, n, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

func (n *node) Commit(batch []byte) error {
	n.batches = append(n.batches, bytes.Clone(batch))
	return errors.Join(n.log.Append(batch), n.Confirm())
}

func (n *node) Confirm() error {
	if n.replaced.Load() {
		return replica.ErrDeposed
	}
	return nil
}

func (n *node) lead() {
	close(n.inbox)
	synctest.Wait()
}

func parse(t *testing.T, yaml string) *config.Config {
	cfg, err := config.Parse([]byte(yaml), filepath.Join(t.TempDir(), "broker.yaml"))
	expect(t, err, nil)
	return cfg
}

// follower is for a test in a bubble.
func follower(t *testing.T) (*broker.Broker, *node) {
	cfg := parse(t, plain)
	log, err := wal.Open(cfg.DataDir, wal.Options{})
	expect(t, err, nil)
	n := &node{log: log, inbox: make(chan [][]byte)}
	b, err := broker.Open(replica.With(t.Context(), n), cfg, broker.Options{})
	expect(t, err, nil)
	t.Cleanup(func() {
		_ = b.Close() // some are deposed
		expect(t, log.Close(), nil)
	})
	return b, n
}

func TestOnlyAConfirmedLeaderGivesABackup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, n := follower(t)
		var archive bytes.Buffer
		refused := func(want error) {
			t.Helper()
			archive.Reset()
			if err := b.Backup(t.Context(), &archive); !errors.Is(err, want) || archive.Len() > 0 {
				t.Errorf("got %d bytes and error %v, want none and %q", archive.Len(), err, want)
			}
		}
		refused(replica.ErrNotLeader)
		n.lead()
		expect(t, b.Backup(t.Context(), &archive), nil)
		n.replaced.Store(true)
		refused(replica.ErrDeposed)
	})
}

// The conflict would otherwise show only when it came to lead.
func TestFollowerRefusesAReloadThatItCouldNotLeadWith(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, first := follower(t)
		first.lead()
		expect(t, leader.Do(t.Context(), func(tx *broker.Tx) error {
			return errors.Join(add("taken", "v")(tx), tx.SetSubjects("taken", []string{"a.*"}))
		}), nil)
		b, next := follower(t)
		next.inbox <- first.batches
		synctest.Wait()

		if err := b.Reload(t.Context(), parse(t, "adapters: []\nstreams: {t: {subjects: [a.b]}}")); !errors.Is(err, core.ErrOverlap) {
			t.Errorf("got %v, want the overlap refused", err)
		}
		next.lead()
		expect(t, b.Do(t.Context(), add("s", "v")), nil)
	})
}

func TestFollowerDoesNotStartWithStreamsThatNoLeaderCouldApply(t *testing.T) {
	cfg := parse(t, plain)
	cfg.Streams = []config.Stream{{Name: strings.Repeat("n", core.MaxNameSize+1)}}
	if _, err := broker.Open(replica.With(t.Context(), &node{}), cfg, broker.Options{}); !errors.Is(err, core.ErrTooLarge) {
		t.Fatalf("got %v, want the name refused", err)
	}
}
