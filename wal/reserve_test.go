package wal

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestAppendOnAFullDiskCanBeRetried(t *testing.T) {
	t.Parallel()
	d := powerloss.New(testserver.Scratch(t))
	l := openOn(t, d, d.Root())
	for index := uint64(1); index < 10; index++ {
		for room := int64(0); l.LastIndex() < index; room += 25 {
			d.Fill(room)
			if err := l.Append(batchFor(index)); err != nil && !errors.Is(err, ErrNoRoom) {
				t.Fatalf("entry %d with room for %d bytes: %v", index, room, err)
			}
			must(t, l.Sync())
			left, err := d.CutPower(testserver.Scratch(t), seeded(index))
			must(t, err)
			wantEntries(t, openOn(t, left, left.Root()), 0, l.LastIndex())
		}
	}
}

func TestSegmentThatCannotBeCreatedIsTriedAgain(t *testing.T) {
	d := powerloss.New(testserver.Scratch(t))
	l := openOn(t, d, d.Root())
	commit(t, l, 3)
	failAt(d, 2, &fs.PathError{Op: "open", Path: segmentPath(d.Root(), 5), Err: syscall.ENOSPC})
	if err := l.Append(batchFor(4)); !errors.Is(err, ErrNoRoom) {
		t.Fatal(err)
	}
	wantEntries(t, l, 0, 3)
	commit(t, l, 6)
	wantEntries(t, l, 0, 6)
}

func TestLogDrawsOnTheReserve(t *testing.T) {
	d := powerloss.New(testserver.Scratch(t))
	l := openOn(t, d, d.Root())
	l.Checkpoints().Reserve(1<<20, 0)
	for index := range uint64(6) {
		d.Fill(0) // by a program that takes all that is freed
		commit(t, l, index+1)
	}
	wantEntries(t, l, 0, 6)
}
