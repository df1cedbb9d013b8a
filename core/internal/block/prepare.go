package block

import (
	"iter"

	"github.com/weirmq/weir/internal/storage/checkpoint"
)

// A checkpoint plan cannot be undone, and is made before any block is read. The cold blocks that
// it may merge or repack are therefore read beforehand, outside the engine's lock.

// CheckMerges returns a Preparation that reads the cold blocks that the next plan might merge.
// The plan then merges only those that were read successfully.
func (s *Store) CheckMerges(merge int64, lists iter.Seq[*List]) checkpoint.Preparation {
	var locations []*location
	s.checked, s.mergeBudget = nil, merge
	for l := range lists {
		if i := l.firstHot(); i < len(l.blocks) {
			written := l.blocks[i : i+joinable(l.blocks[i:], l.Small)]
			for _, b := range l.blocks[i-s.countMergeable(l.blocks[:i], written, l.Small) : i] {
				locations = append(locations, b.location)
			}
		}
	}
	checked := map[*location]bool{}
	s.checked = checked
	return func(failed func(file uint64, err error)) bool {
		for _, at := range locations {
			if _, err := at.read(); err != nil {
				failed(at.file.Number, err)
			} else {
				checked[at] = true
			}
		}
		return len(checked) > 0
	}
}
