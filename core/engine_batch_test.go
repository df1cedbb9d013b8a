package core

import (
	"bytes"
	"testing"
)

func TestReservedBatchIsNotCopiedAsItGrows(t *testing.T) {
	e, tx := New(Options{}), new(Tx)
	e.Begin(tx, 1)
	entries := make([][][]byte, 100)
	for i := range entries {
		entries[i] = [][]byte{[]byte("n"), make([]byte, largeBatch/50)}
	}
	if _, err := tx.AppendAll("s", entries); err != nil {
		t.Fatal(err)
	}
	if unused := cap(e.batch) - len(e.batch); unused > len(entries)*entryOverhead {
		t.Errorf("the batch has grown, and has %d unused bytes", unused)
	}
}

func TestHugeEntrySharesItsBatchWhichIsNeverReused(t *testing.T) {
	e, tx, value := New(Options{}), new(Tx), bytes.Repeat([]byte("v"), largeBatch+1)
	add := func(value []byte) {
		e.Begin(tx, 1)
		if _, err := tx.Append("s", [][]byte{[]byte("n"), value}, AppendOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	first := func(e *Engine) (stored []byte) {
		e.Begin(tx, 1)
		entries, _ := tx.Range("s", RangeOptions{End: MaxID(), Count: 1})
		for entry := range entries.All() {
			stored, _ = entry.Field("n")
		}
		return stored
	}
	add(value)
	_, batch := e.Seal(nil)
	if &first(e)[len(value)-1] != &batch[len(batch)-1] {
		t.Error("the entry was copied")
	}
	follower, logged := New(Options{}), bytes.Clone(batch)
	if err := follower.Apply(logged); err != nil {
		t.Fatal(err)
	}
	clear(logged)
	e.Seal(batch)
	add(make([]byte, 1000))
	if !bytes.Equal(first(e), value) || !bytes.Equal(first(follower), value) {
		t.Error("the entry was overwritten")
	}
}
