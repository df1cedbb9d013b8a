package main

import (
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
)

// TestEmbedded uses the broker as a library, with no adapter and no file.
func TestEmbedded(t *testing.T) {
	cfg := config.Default()
	cfg.DataDir, cfg.Adapters = t.TempDir(), nil
	cfg.Streams = []config.Stream{{Name: "jobs", Groups: []config.Group{{Name: "workers"}}}}
	openAndDo := func(fn func(*broker.Tx) error) {
		t.Helper()
		b, err := broker.Open(t.Context(), cfg, broker.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if err := b.Do(t.Context(), fn); err != nil {
			t.Error(err)
		}
		if err := b.Close(); err != nil {
			t.Fatal(err)
		}
	}

	var id core.ID
	openAndDo(func(tx *broker.Tx) (err error) {
		id, err = tx.Append("jobs", [][]byte{[]byte("job"), []byte("one")}, core.AppendOptions{})
		return err
	})
	var delivery core.Delivery
	openAndDo(func(tx *broker.Tx) (err error) {
		delivery, err = tx.Read("jobs", "workers", "a", core.ReadOptions{})
		return err
	})
	if delivery.New.Len() != 1 {
		t.Fatalf("read %d entries, want 1", delivery.New.Len())
	}
	for entry, err := range delivery.New.All() {
		if job, _ := entry.Field("job"); err != nil || entry.ID != id || string(job) != "one" {
			t.Fatalf("read %s %q, %v; want %s \"one\"", entry.ID, job, err, id)
		}
	}
}
