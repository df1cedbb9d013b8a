// Package overlap finds subject filters of different owners that match a common subject.
// It imports no other package of Weir's.
package overlap

import (
	"maps"
	"slices"
	"strings"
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
//
// The filters are partitioned one token at a time, so the work is linear in their total length, and at worst doubles
// for each position where some filters have "*" and others a name.
func Find(filters []Filter, limit int) []Pair {
	s := search{filters: filters, limit: limit, earlier: make(map[int]int)}
	all := make([]cursor, len(filters))
	for i, filter := range filters {
		all[i] = cursor{i, filter.Text}
	}
	s.cross(all, all)

	var pairs []Pair
	for _, later := range slices.Sorted(maps.Keys(s.earlier)) {
		pairs = append(pairs, Pair{s.earlier[later], later})
	}
	return pairs
}

type search struct {
	filters []Filter
	limit   int
	earlier map[int]int // the pairs found, by Later
}

// cursor is a filter and its tokens that are not yet compared.
type cursor struct {
	index int
	rest  string
}

// cross finds overlaps between a filter of a and one of b, given that all their tokens so far are compatible.
func (s *search) cross(a, b []cursor) {
	if _, found := s.anyPair(a, b); !found || len(s.earlier) >= s.limit {
		return
	}
	left, right := split(a), split(b)
	s.record(left.ended, right.ended)
	s.record(left.tail, slices.Concat(right.tail, right.star, right.named))
	s.record(slices.Concat(left.star, left.named), right.tail)

	s.cross(left.star, slices.Concat(right.star, right.named))
	s.cross(left.named, right.star)
	for _, name := range left.names {
		s.cross(left.byName[name], right.byName[name])
	}
}

// record notes a pair from two lists in which every filter of one overlaps every filter of the other.
func (s *search) record(a, b []cursor) {
	pair, found := s.anyPair(a, b)
	if _, known := s.earlier[pair.Later]; found && !known && len(s.earlier) < s.limit {
		s.earlier[pair.Later] = pair.Earlier
	}
}

// anyPair picks a filter of a and one of b with different owners. If there is such a pair, then there is one that
// includes the first of a or the first of b.
func (s *search) anyPair(a, b []cursor) (Pair, bool) {
	if len(a) == 0 || len(b) == 0 {
		return Pair{}, false
	}
	for range 2 {
		first := a[0].index
		for _, other := range b {
			if s.filters[other.index].Owner != s.filters[first].Owner {
				return Pair{min(first, other.index), max(first, other.index)}, true
			}
		}
		a, b = b, a
	}
	return Pair{}, false
}

// partition sorts cursors by their next token, and holds them advanced past it.
type partition struct {
	ended, tail, star, named []cursor

	byName map[string][]cursor // named, by token
	names  []string            // the keys of byName in order of appearance, so that results repeat
}

func split(cursors []cursor) partition {
	p := partition{byName: make(map[string][]cursor)}
	for _, c := range cursors {
		var token string
		token, c.rest, _ = strings.Cut(c.rest, ".")
		switch token {
		case "":
			p.ended = append(p.ended, c)
		case ">":
			p.tail = append(p.tail, c)
		case "*":
			p.star = append(p.star, c)
		default:
			if p.byName[token] == nil {
				p.names = append(p.names, token)
			}
			p.byName[token] = append(p.byName[token], c)
			p.named = append(p.named, c)
		}
	}
	return p
}
