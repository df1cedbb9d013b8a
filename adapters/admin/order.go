package admin

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxOffset limits the rows that a sorted listing keeps in memory.
const maxOffset = 1_000_000

// sortedPage collects one page of a listing that is sorted as the request asks.
type sortedPage[T any] struct {
	top[T]
	offset, total int
}

// readOrder reads "sort", "desc", "offset" and "limit". orders has the comparison for each value of "sort", and
// orders["name"] breaks ties.
func readOrder[T any](r *request, orders map[string]func(a, b T) int, usual string) *sortedPage[T] {
	order, byName, sign := orders[cmp.Or(r.text("sort"), usual)], orders["name"], 1
	if order == nil {
		r.fail(badRequest(`"sort" must be one of %s`, strings.Join(slices.Sorted(maps.Keys(orders)), ", ")))
	}
	if r.flag("desc") {
		sign = -1
	}
	offset, err := strconv.Atoi(cmp.Or(r.text("offset"), "0"))
	if err != nil || offset < 0 || offset > maxOffset {
		r.fail(badRequest(`"offset" must be a whole number from 0 to %d`, maxOffset))
	}
	compare := func(a, b T) int {
		if c := order(a, b); c != 0 {
			return sign * c
		}
		return byName(a, b)
	}
	return &sortedPage[T]{top: top[T]{most: offset + r.count("limit", defaultLimit), compare: compare}, offset: offset}
}

func (p *sortedPage[T]) add(row T) {
	p.total++
	p.top.add(row)
}

func (p *sortedPage[T]) rows() []T {
	rows := p.sorted()
	return append([]T{}, rows[min(p.offset, len(rows)):]...)
}

// by returns a comparison of one value of each row.
func by[T any, V cmp.Ordered](value func(T) V) func(a, b T) int {
	return func(a, b T) int { return cmp.Compare(value(a), value(b)) }
}

// compareNames ignores case, unless the names differ in nothing else.
func compareNames(a, b name) int {
	return cmp.Or(strings.Compare(strings.ToLower(string(a)), strings.ToLower(string(b))), cmp.Compare(a, b))
}

// contains reads "contains", and returns a test for names that have that text in any case.
func (r *request) contains() func(string) bool {
	part := strings.ToLower(r.text("contains"))
	return func(text string) bool { return part == "" || strings.Contains(strings.ToLower(text), part) }
}
