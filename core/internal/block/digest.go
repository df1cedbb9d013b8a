package block

import (
	"hash/fnv"

	"github.com/weirmq/weir/core/internal/sorted"
	"github.com/weirmq/weir/core/internal/wire"
)

// Digest stands for a value, and is never below 2. It is stored, so it must not
// change: 64-bit FNV-1a.
func Digest(value []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(value)
	return max(h.Sum64(), 2)
}

// FieldDigest returns the Digest of the first field with that name, or 0.
func FieldDigest(fields []byte, name string) uint64 {
	r := wire.Reader{Rest: fields}
	for r.Number(); len(r.Rest) > 0; {
		if n, value := r.Bytes(), r.Bytes(); string(n) == name {
			return Digest(value)
		}
	}
	return 0
}

// AppendDigests is AppendIDs with each entry's FieldDigest as the Seq. The Pager
// gives this answer once.
func (s *Segment) AppendDigests(p *Pager, field string, digests []sorted.Key) []sorted.Key {
	a, _ := p.ask(s.block.body, s.block.location(), query{kind: askKeys, from: s.lo, to: s.hi, field: field}, digests)
	return a.ids
}
