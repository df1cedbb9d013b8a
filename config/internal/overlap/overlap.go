// Package overlap finds subject filters of different owners that match a common subject.
// Of Weir's packages, it may import only internal/subject.
package overlap

import (
	"maps"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/subject"
)

// Filter is a valid subject filter and whoever listed it.
type Filter struct {
	Text  string
	Owner int
}

// Pair holds the indexes of two filters that overlap and have different owners.
type Pair struct{ Earlier, Later int }

// Find returns at most limit pairs, ordered by Later and with no Later twice. It returns some pair if there is any,
// but not always every one.
func Find(filters []Filter, limit int) (pairs []Pair) {
	// A "*" in a search visits every branch of the trie at its position. Sorting by text puts a
	// "*" before most names, so that those searches run while the trie has few branches.
	order := make([]int, len(filters))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(filters[a].Text, filters[b].Text) })
	order = slices.CompactFunc(order, func(a, b int) bool { return filters[a] == filters[b] })

	var seen subject.Trie[int]
	earlier := map[int]int{} // by Later
	for _, i := range order {
		others := seen.AppendOverlaps(nil, filters[i].Text)
		slices.Sort(others) // so that results repeat
		for _, other := range others {
			if _, known := earlier[max(i, other)]; !known && filters[other].Owner != filters[i].Owner {
				earlier[max(i, other)] = min(i, other)
			}
		}
		if len(earlier) >= limit {
			break
		}
		seen.Add(filters[i].Text, i)
	}
	for _, later := range slices.Sorted(maps.Keys(earlier)) {
		pairs = append(pairs, Pair{earlier[later], later})
	}
	return pairs[:min(len(pairs), limit)]
}
