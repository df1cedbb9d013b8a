package ranked

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func contents(l *List[int], from int, reverse bool) (items []int) {
	for item := range l.From(from, reverse) {
		items = append(items, *item)
	}
	return items
}

// check verifies the shape of a subtree, and returns its height.
func check(t *testing.T, s subtree[int], root bool) (height int) {
	if n := len(s.items); n > maxItems || n < minItems && !root {
		t.Fatalf("a node has %d items", n)
	}
	count := len(s.items)
	for i, child := range s.children {
		below := 1 + check(t, child, false)
		if i > 0 && below != height || s.items[i] != child.items[len(child.items)-1] {
			t.Fatalf("child %d has another height or last item", i)
		}
		height, count = below, count+child.len-1
	}
	if count != s.len {
		t.Fatalf("a subtree has %d items, and counts %d", count, s.len)
	}
	return height
}

func TestListIsLikeASlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var l List[int]
	var want, wantSnapshot []int
	snapshot, tallest := l.Snapshot(), 0
	for step := 0; step < 12000 || len(want) > 0; step++ {
		n := random.IntN(1 << 20)
		at, _ := slices.BinarySearch(want, n)
		if item, position := l.Search(func(item *int) bool { return *item >= n }); position != at || (item == nil) != (at == len(want)) {
			t.Fatalf("%d was found at %d, not %d", n, position, at)
		}
		switch kind := random.IntN(10); {
		case at == len(want) || step < 12000 && kind < 7:
			l.Insert(at, n)
			want = slices.Insert(want, at, n)
		case kind == 7:
			l.Replace(at, n)
			want[at] = n
		default:
			at *= random.IntN(2) // as from a queue
			l.Delete(at)
			want = slices.Delete(want, at, at+1)
		}
		if step >= 12000 && len(want) > 0 {
			l.Delete(len(want) - 1)
			want = want[:len(want)-1]
		}
		if step%250 != 0 || len(want) == 0 {
			continue
		}
		tallest, at = max(tallest, check(t, l.root, true)), random.IntN(len(want))
		backwards := contents(&l, at, true)
		slices.Reverse(backwards)
		if *l.At(at) != want[at] || !slices.Equal(append(backwards, contents(&l, at+1, false)...), want) {
			t.Fatalf("step %d: the list differs", step)
		} else if !slices.Equal(contents(snapshot, 0, false), wantSnapshot) {
			t.Fatalf("step %d: the snapshot has changed", step)
		}
		snapshot, wantSnapshot = l.Snapshot(), slices.Clone(want)
	}
	if tallest < 2 || l.Len() != 0 {
		t.Fatalf("the tree reached a height of %d, and has %d items left", tallest, l.Len())
	}
}
