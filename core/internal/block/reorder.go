package block

import "slices"

// Reorder gives the entry at each of ordinals the fields that the entry at the same index of
// sources has now. IDs stay where they are. ordinals must be ascending, and belong to live
// entries of hot blocks. sources must be a permutation of them.
func (l *List) Reorder(ordinals, sources []uint64) {
	at := l.index(ordinals[0])
	old := List{blocks: slices.Clone(l.blocks[at:]), last: l.last, bytes: l.bytes}
	l.blocks = slices.Delete(l.blocks, at, len(l.blocks))
	var removed []uint64
	for _, b := range old.blocks {
		l.store.release(b)
		l.live, l.last = l.live-int64(b.live(int(b.lo), int(b.n))), b.ordinal+uint64(b.lo)-1
		for i := int(b.lo); i < int(b.n); i++ {
			id, fields := b.body.entry(i)
			if b.dead.has(i) {
				fields, removed = blankFields, append(removed, l.Next())
			} else if len(ordinals) > 0 && ordinals[0] == l.Next() {
				source, index := old.locate(sources[0])
				_, fields = source.body.entry(index)
				ordinals, sources = ordinals[1:], sources[1:]
			}
			l.Append(id, fields, nil)
		}
	}
	for _, ordinal := range removed {
		l.Remove(ordinal, ordinal+1, 0)
	}
	l.last, l.bytes = old.last, old.bytes
}
