package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"testing"

	"github.com/weirmq/weir/internal/replica"
	"github.com/weirmq/weir/internal/storage/backup"
	"github.com/weirmq/weir/internal/storage/checkpoint"
	"github.com/weirmq/weir/internal/storage/nodefile"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// holding is all that a node has.
type holding struct {
	Base           nodefile.Place
	Members        uint64
	Checkpoint     uint64
	Block, Section string
	Entries        []replica.Entry
}

const blockSize = len("term 2")

func anySize(int64) error { return nil }

// fill gives a log entries through last, and a checkpoint three before that.
func fill(t *testing.T, l *Log, last, term uint64) {
	found(t, l, last, term)
	const size = checkpoint.FileHeaderSize + checkpoint.FrameSize + int64(blockSize)
	text := fmt.Append(nil, "term ", term)
	plan := &checkpoint.Plan{
		Manifest: checkpoint.Manifest{Index: last - 3, LastFile: 1, Files: []checkpoint.File{{Number: 1, Size: size, Live: size - checkpoint.FileHeaderSize}}},
		Sections: &checkpoint.Sections{}, Blocks: func(write func([]byte) error) error { return write(text) },
	}
	plan.Sections.Add(checkpoint.Put, []byte("key"), text)
	store, err := l.Checkpoints()
	must(t, err)
	must(t, store.Write(plan))
}

func holdingOf(t *testing.T, l *Log) holding {
	store, err := l.Checkpoints()
	must(t, err)
	block, err := store.ReadBlock(checkpoint.Extent{File: 1, Offset: checkpoint.FileHeaderSize, Size: blockSize})
	must(t, err)
	h := holding{Base: l.Record().Base, Members: l.Record().Members.Index, Checkpoint: store.Manifest().Index, Block: string(block)}
	must(t, store.Sections(func(_, value []byte) error { h.Section += string(value); return nil }))
	h.Entries = readFrom(t, l, h.Checkpoint+1)
	return h
}

// leadersCopy returns an archive whose last entry is not committed, and what it is to become.
func leadersCopy(t *testing.T) ([]byte, holding) {
	l := open(t, nil, t.TempDir())
	defer l.Close()
	fill(t, l, 20, 3)
	snapshot, err := l.Snapshot(func() {})
	must(t, err)
	defer snapshot.Release()
	var archive bytes.Buffer
	must(t, backup.Write(t.Context(), &archive, snapshot))
	return archive.Bytes(), holding{nodefile.Place{Index: 19, Term: 3}, 18, 17, "term 3", "term 3", run(18, 19, 3)}
}

func TestPowerLossAtEachStepOfTakingACopy(t *testing.T) {
	testserver.SkipIfShort(t)
	archive, after := leadersCopy(t)
	for _, hardLinks := range []bool{true, false} {
		t.Run(fmt.Sprint("hard links ", hardLinks), func(t *testing.T) {
			t.Parallel()
			d, random := powerloss.New(testserver.Scratch(t)), rand.New(rand.NewPCG(1, 0))
			l := open(t, d, d.Root())
			defer l.Close()
			fill(t, l, 9, 2)
			before := holdingOf(t, l)

			allowed, seen := []holding{before}, map[uint64]bool{}
			check := func(left *powerloss.Disk) {
				defer os.RemoveAll(left.Root())
				started := open(t, left, left.Root())
				defer started.Close()
				left.SetBefore(nil)
				got := holdingOf(t, started)
				if seen[got.Base.Index] = true; !reflect.DeepEqual(got, allowed[0]) && !reflect.DeepEqual(got, allowed[len(allowed)-1]) {
					t.Fatalf("a crash left %+v, want one of %+v", got, allowed)
				} else if names, err := started.dataIn(started.incoming()); err != nil || len(names) > 0 {
					t.Fatalf("a start kept %v of the copy: %v", names, err)
				}
			}
			cutPower := func(d *powerloss.Disk, times int) {
				for range times {
					left, err := d.CutPower(testserver.Scratch(t), random)
					must(t, err)
					check(left)
				}
			}
			// What a killed process had not synced can still be lost while the next one recovers.
			renamed := false
			d.SetBefore(func(op powerloss.Op) error {
				cutPower(d, 2)
				killed, err := d.Kill(testserver.Scratch(t))
				must(t, err)
				killed.Before = func(powerloss.Op) error {
					if renamed || random.IntN(30) == 0 {
						cutPower(killed, 1)
					}
					return nil
				}
				check(killed)
				if renamed = op.Kind == powerloss.Rename; op.Kind == powerloss.Link && !hardLinks {
					return errors.ErrUnsupported
				}
				return nil
			})
			defer d.SetBefore(nil)
			must(t, l.Receive(bytes.NewReader(archive), after.Base.Index, anySize))
			allowed = append(allowed, after)
			must(t, l.Install(after.Base, nodefile.Members{Index: after.Members}, nil))
			if len(seen) != 2 {
				t.Errorf("crashes left only the data that starts from %v", seen)
			}
			allowed = allowed[1:]
			cutPower(d, 10)
		})
	}
}

func TestABadCopyIsRefusedAndAGoodOneCanFollow(t *testing.T) {
	archive, after := leadersCopy(t)
	altered := bytes.Replace(archive, []byte("entry 18"), []byte("entry 81"), 1)
	l := open(t, nil, t.TempDir())
	defer l.Close()
	fill(t, l, 9, 2)
	before := holdingOf(t, l)
	for name, c := range map[string]struct {
		archive []byte
		index   uint64
	}{"cut off": {archive[:len(archive)/2], 19}, "altered": {altered, 19}, "too short": {archive, 21}, "too new": {archive, 16}} {
		if err := l.Receive(bytes.NewReader(c.archive), c.index, anySize); err == nil || !reflect.DeepEqual(holdingOf(t, l), before) {
			t.Errorf("a copy that is %s gave %v, and left %+v", name, err, holdingOf(t, l))
		}
	}
	must(t, l.Receive(bytes.NewReader(archive), after.Base.Index, anySize))
	must(t, l.Install(after.Base, nodefile.Members{Index: after.Members}, nil))
	if got := holdingOf(t, l); !reflect.DeepEqual(got, after) {
		t.Errorf("got %+v, want %+v", got, after)
	}
}
