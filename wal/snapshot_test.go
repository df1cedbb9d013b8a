package wal

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// snapshot is the model of one checkpoint. The zero value is that of none.
type snapshot struct {
	checkpoint.Manifest
	state  map[string]string
	blocks map[checkpoint.Extent][]byte
	// era starts every new key. A DeleteTree ends one, so its keys are not used again.
	era int
}

// checkpointReader is what a Store and an Examination have in common.
type checkpointReader interface {
	checkpoint.Reader
	Manifest() checkpoint.Manifest
	Sections(func(key, value []byte) error) error
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func randomBytes(random *rand.Rand, size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(random.Uint32())
	}
	return b
}

// next returns a plan with random changes to the state and a new file of blocks of
// the given sizes, and the checkpoint that it makes. It keeps no file in drop.
func (s snapshot) next(random *rand.Rand, index uint64, drop []uint64, sizes ...int) (*checkpoint.Plan, snapshot) {
	n := snapshot{Manifest: s.Manifest, state: map[string]string{}, blocks: map[checkpoint.Extent][]byte{}, era: s.era}
	maps.Copy(n.state, s.state)
	maps.Copy(n.blocks, s.blocks)
	n.Index = index
	n.Files = slices.DeleteFunc(slices.Clone(s.Files), func(f checkpoint.File) bool { return slices.Contains(drop, f.Number) })
	maps.DeleteFunc(n.blocks, func(e checkpoint.Extent, _ []byte) bool { return slices.Contains(drop, e.File) })

	plan := &checkpoint.Plan{Sections: n.changeState(random)}
	if len(sizes) > 0 {
		plan.Blocks = n.addFile(random, sizes)
	}
	plan.Manifest = n.Manifest
	return plan, n
}

func (s *snapshot) changeState(random *rand.Rand) *checkpoint.Sections {
	changes := &checkpoint.Sections{}
	for range 1 + random.IntN(8) {
		key := fmt.Sprintf("%d/%d", s.era+random.IntN(3), random.IntN(12))
		switch n := random.IntN(20); {
		case n < 14:
			s.state[key] = string(randomBytes(random, random.IntN(30)))
			changes.Add(checkpoint.Put, []byte(key), []byte(s.state[key]))
		case n < 19:
			delete(s.state, key)
			changes.Add(checkpoint.Delete, []byte(key), nil)
		default:
			prefix := fmt.Sprintf("%d/", s.era)
			maps.DeleteFunc(s.state, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
			changes.Add(checkpoint.DeleteTree, []byte(prefix), nil)
			s.era++
		}
	}
	return changes
}

func (s *snapshot) addFile(random *rand.Rand, sizes []int) func(func([]byte) error) error {
	s.LastFile++
	file := checkpoint.File{Number: s.LastFile, Size: checkpoint.FileHeaderSize}
	var blocks [][]byte
	for _, size := range sizes {
		block := randomBytes(random, size)
		blocks = append(blocks, block)
		s.blocks[checkpoint.Extent{File: file.Number, Offset: file.Size, Size: size}] = block
		file.Size += int64(checkpoint.FrameSize + size)
	}
	file.Live = file.Size - checkpoint.FileHeaderSize
	s.Files = append(s.Files, file)
	return func(write func([]byte) error) error {
		for _, block := range blocks {
			if err := write(block); err != nil {
				return err
			}
		}
		return nil
	}
}

func (s snapshot) is(m checkpoint.Manifest) bool {
	return m.Index == s.Index && m.LastFile == s.LastFile && slices.Equal(m.Files, s.Files)
}

// check returns the first error from r, or the first way in which it differs from s.
func (s snapshot) check(r checkpointReader) error {
	if m := r.Manifest(); !s.is(m) {
		return fmt.Errorf("the manifest is %+v, want %+v", m, s.Manifest)
	}
	var keys []string
	err := r.Sections(func(key, value []byte) error {
		if keys = append(keys, string(key)); string(value) != s.state[string(key)] {
			return fmt.Errorf("section %q is %q, want %q", key, value, s.state[string(key)])
		}
		return nil
	})
	if err != nil {
		return err
	}
	if want := slices.Sorted(maps.Keys(s.state)); !slices.Equal(keys, want) {
		return fmt.Errorf("the sections are %q, want %q", keys, want)
	}
	for extent, want := range s.blocks {
		got, readErr := r.ReadBlock(extent)
		if readErr != nil {
			err = readErr
		} else if !bytes.Equal(got, want) {
			return fmt.Errorf("block %+v is not what was written", extent)
		}
	}
	return err
}

// advance commits up to entry index, and writes a checkpoint there.
func advance(t *testing.T, l *Log, s snapshot, index uint64, sizes ...int) snapshot {
	t.Helper()
	commit(t, l, index)
	plan, next := s.next(seeded(index), index, nil, sizes...)
	must(t, l.Checkpoints().Write(plan))
	return next
}

// populate makes checkpoints at entries 3 and 6, each with a block file and a
// state file, and leaves entries 5 to 14 in the segments 5, 9 and 13.
func populate(t *testing.T, l *Log) snapshot {
	t.Helper()
	s := advance(t, l, advance(t, l, snapshot{}, 3, 40, 25), 6, 30, 0, 50)
	must(t, l.DropThrough(6))
	commit(t, l, 14)
	return s
}

func blockPath(dir string, number uint64) string {
	return filepath.Join(dir, "blocks", fmt.Sprintf("%020d", number))
}

func sectionsPath(dir string, number uint64) string {
	return filepath.Join(dir, "state", fmt.Sprintf("%020d", number))
}

func manifestPath(dir string) string { return filepath.Join(dir, "MANIFEST") }
