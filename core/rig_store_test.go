package core

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// memoryStore keeps checkpoints as a data directory does, and counts reads.
type memoryStore struct {
	manifest checkpoint.Manifest
	sections map[string][]byte
	files    map[uint64]map[int64][]byte // blocks by offset
	written  int64                       // bytes of blocks

	loads, loadsInside int
	outside            bool
	meanwhile          func() // runs once, as another client would while blocks load
	loadErr            error
	cacheSize          int64
	pageCache          bool // has every block
}

// blockAccess has no cache unless the test sets one, so that every use of a cold block is a load.
func (m *memoryStore) blockAccess() checkpoint.BlockAccess {
	return checkpoint.BlockAccess{Reader: m, CacheSize: m.cacheSize, Unlocked: func(load func()) {
		if other := m.meanwhile; other != nil {
			m.meanwhile = nil
			other()
		}
		m.outside = true
		load()
		m.outside = false
	}, ReadCached: func(e checkpoint.Extent) ([]byte, bool) { return m.files[e.File][e.Offset], m.pageCache }}
}

func (m *memoryStore) ReadBlock(e checkpoint.Extent) ([]byte, error) {
	if m.loads++; !m.outside {
		m.loadsInside++
	}
	if m.loadErr != nil {
		return nil, m.loadErr
	}
	if data := m.files[e.File][e.Offset]; len(data) == e.Size {
		return bytes.Clone(data), nil
	}
	return nil, fmt.Errorf("there is no block %+v", e)
}

func (m *memoryStore) write(plan *checkpoint.Plan) error {
	if plan.Blocks != nil {
		file, offset := map[int64][]byte{}, int64(checkpoint.FileHeaderSize)
		err := plan.Blocks(func(block []byte) error {
			file[offset] = bytes.Clone(block)
			offset += int64(len(block)) + checkpoint.FrameSize
			return nil
		})
		if planned := plan.Files[len(plan.Files)-1].Size; err != nil || offset != planned {
			return fmt.Errorf("wrote %d of %d bytes: %w", offset, planned, err)
		}
		m.files[plan.LastFile], m.written = file, m.written+offset
	}
	var deleted []byte
	for s := range plan.Sections.Sorted() {
		if deleted != nil && bytes.HasPrefix(s.Key, deleted) {
			continue
		}
		switch s.Kind {
		case checkpoint.Put:
			m.sections[string(s.Key)] = bytes.Clone(s.Value)
		case checkpoint.Delete:
			delete(m.sections, string(s.Key))
		case checkpoint.DeleteTree:
			deleted = s.Key
			maps.DeleteFunc(m.sections, func(key string, _ []byte) bool { return strings.HasPrefix(key, string(s.Key)) })
		}
	}
	m.manifest = plan.Manifest
	return nil
}

func (m *memoryStore) eachSection(restore func(key, value []byte) error) error {
	for _, key := range slices.Sorted(maps.Keys(m.sections)) {
		if err := restore([]byte(key), m.sections[key]); err != nil {
			return err
		}
	}
	return nil
}
