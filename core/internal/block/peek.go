package block

// Reading single entries at random, as from a large key-value bucket, mostly misses the cache. To cache each of those
// blocks would allocate hundreds of times the bytes that are wanted, and push out blocks that are as likely to be
// used. So once the cache is full, such a read peeks: it decodes the block in reused memory, and keeps only its entry.

import (
	"errors"
	"slices"
	"sync"

	"github.com/weirmq/weir/core/internal/wire"
	"github.com/weirmq/weir/internal/storage/checkpoint"
)

const (
	// recentPeeks is how many peeks the cache remembers. It admits a block that is wanted again that soon.
	recentPeeks = 32
	// admitEvery lets one in that many other blocks in too, so that the cache comes to hold those that are used most.
	admitEvery = 256
)

// wants reports whether a block that is needed for one entry should be loaded into the cache.
func (c *cache) wants(s *location) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.size+int64(s.size)+4*targetSize <= c.limit || c.byLocation[s] != nil || slices.Contains(c.peeked[:], s) {
		return true
	} else if (c.peeks+1)%admitEvery == 0 {
		c.remember(s)
		return true
	}
	return false
}

// remember counts a peek. The caller holds c.mu.
func (c *cache) remember(s *location) {
	c.peeks++
	c.peeked[c.peeks%recentPeeks] = s
}

// shouldPeek reports whether a query that is the only one of its operation is for peek.
func (q *query) shouldPeek() bool {
	if q.kind != askEntry || q.size > targetSize || !q.file.mu.TryRLock() {
		return false
	}
	written := q.piece == nil
	q.file.mu.RUnlock()
	return written && !q.file.store.cache.wants(q.location)
}

// Only is At with fields, for an operation that reads no other entry. If the page cache has the
// block, a peek is quicker than releasing the lock, so Only does that at once.
func (l *List) Only(p *Pager, ordinal uint64) Entry {
	readCached := l.store.options.ReadCached
	if b, i := l.locate(ordinal); b != nil && b.body == nil && readCached != nil && p.fetched == nil {
		if q := (query{location: b.location, kind: askEntry, from: uint16(i)}); q.shouldPeek() {
			a, err := q.peek(func(e checkpoint.Extent) ([]byte, error) {
				if data, ok := readCached(e); ok {
					return data, nil
				}
				return nil, ErrCold
			})
			if err == nil {
				return Entry{a.id, ordinal, a.fields, a.bytes}
			}
		}
	}
	entry, _ := l.At(p, ordinal, WithFields)
	return entry
}

type peekBuffers struct{ stored, body []byte }

var peekPool = sync.Pool{New: func() any {
	return &peekBuffers{make([]byte, targetSize+checkpoint.FrameSize), make([]byte, targetSize)}
}}

// peek answers a query of kind askEntry from the block's file. The caller must hold the engine's lock, or be
// counted in the file's readers.
func (q *query) peek(read func(checkpoint.Extent) ([]byte, error)) (answer, error) {
	buffers := peekPool.Get().(*peekBuffers)
	defer peekPool.Put(buffers)
	data, err := read(checkpoint.Extent{File: q.file.Number, Offset: int64(q.offset), Size: int(q.stored), Scratch: &buffers.stored})
	if err != nil {
		return answer{}, err
	} else if q.compressed() {
		if data, err = decompressInto(buffers.body[:q.size:q.size], data); err != nil {
			return answer{}, q.damaged(err)
		}
	}
	r, a := wire.Reader{Rest: data}, answer{index: int(q.from)}
	for range q.from + 1 {
		a.id, a.fields = r.ID(), r.Bytes()
	}
	if r.Bad {
		return answer{}, q.damaged(errors.New("its entries do not fit its bytes"))
	}
	cache := &q.file.store.cache
	cache.mu.Lock()
	cache.remember(q.location)
	cache.mu.Unlock()
	a.fields, a.bytes = slices.Clip(slices.Clone(a.fields)), int64(EntrySize(a.id, len(a.fields)))
	return a, nil
}
