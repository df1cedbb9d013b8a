package shard

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/wal"
)

// node is a [replica.Node] and its [replica.LeaderTerm], whose cluster is the test.
type node struct {
	replica.Node
	log      *wal.Log
	replaced atomic.Bool // another node leads, and this one has not been told
}

func (n *node) Store() (checkpoint.Store, error) { return n.log.Checkpoints(), nil }
func (n *node) LowOnDisk() bool                  { return false }
func (n *node) Done() <-chan struct{}            { return nil }
func (n *node) Commit(batch []byte) error        { return errors.Join(n.log.Append(batch), n.Confirm()) }

func (n *node) Next(context.Context, uint64, replica.Host) ([][]byte, replica.LeaderTerm, error) {
	return nil, n, nil
}

func (n *node) Confirm() error {
	if n.replaced.Load() {
		return replica.ErrDeposed
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testOptions(t *testing.T) Options {
	cfg := config.Default()
	cfg.DataDir = t.TempDir()
	return Options{Config: cfg, Logger: slog.New(slog.DiscardHandler), Meter: new(Meter), Live: new(Subscriptions)}
}

func TestOnlyAConfirmedLeaderGivesABackup(t *testing.T) {
	opts := testOptions(t)
	log, err := wal.Open(opts.Config.DataDir, wal.Options{})
	must(t, err)
	defer log.Close()
	n := &node{log: log}
	s, err := OpenReplica(opts, n, nil)
	must(t, err)
	defer s.Close()

	var archive bytes.Buffer
	refused := func(want error) {
		t.Helper()
		archive.Reset()
		if err := s.Backup(t.Context(), &archive); !errors.Is(err, want) || archive.Len() > 0 {
			t.Errorf("got %d bytes and error %v, want none and %q", archive.Len(), err, want)
		}
	}
	refused(replica.ErrNotLeader)
	must(t, s.Follow(t.Context(), nil))
	must(t, s.Backup(t.Context(), &archive))
	n.replaced.Store(true)
	refused(replica.ErrDeposed)
}
