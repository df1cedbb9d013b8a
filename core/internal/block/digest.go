package block

import (
	"hash/fnv"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Digest hashes a value with 64-bit FNV-1a. The result is at least 2, because 0 and 1 have
// special meanings as keys. Digests are stored, so the function must not change.
func Digest(value []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(value)
	return max(h.Sum64(), 2)
}

// FieldDigest returns the Digest of the first field with that name, or 0.
func FieldDigest(fields []byte, name string) uint64 {
	if value, ok := wire.Field(fields, name); ok {
		return Digest(value)
	}
	return 0
}

// AppendDigests is like AppendIDs, but each key's Seq is the entry's FieldDigest. The Pager
// forgets this answer once it has returned it.
func (s *Segment) AppendDigests(p *Pager, field string, digests []sorted.Key) []sorted.Key {
	a, _ := p.ask(s.block.body, s.block.location, query{kind: askKeys, from: s.lo, to: s.hi, field: field}, digests)
	return a.ids
}
