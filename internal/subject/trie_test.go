package subject

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type pair struct {
	name    string
	literal bool
	value   int
}

func (p pair) addTo(trie *Trie[int]) {
	if p.literal {
		trie.AddLiteral(p.name, p.value)
	} else {
		trie.Add(p.name, p.value)
	}
}

func (p pair) removeFrom(trie *Trie[int]) {
	if p.literal {
		trie.RemoveLiteral(p.name, p.value)
	} else {
		trie.Remove(p.name, p.value)
	}
}

func TestTrieAgreesWithMatch(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 2))
		var trie Trie[int]
		var model []pair
		check := func() {
			subject := randomName(random, 4, "a", "b", "a", "b", "", "*", ">")
			var want []int
			for _, p := range model {
				if p.literal && p.name == subject || !p.literal && Match(p.name, subject) {
					want = append(want, p.value)
				}
			}
			got := trie.AppendMatches(nil, subject)
			slices.Sort(got)
			slices.Sort(want)
			if !slices.Equal(got, want) || trie.Empty() != (len(model) == 0) {
				t.Fatalf("seed %d: %q matches %v, want %v; Empty is %v", seed, subject, got, want, trie.Empty())
			}
		}
		for range 2000 {
			p := pair{name: randomFilter(random), value: random.IntN(30)}
			if random.IntN(4) == 0 {
				p.name, p.literal = randomName(random, 2, "a", "", "*", ">"), true
			}
			model = slices.DeleteFunc(model, func(q pair) bool { return q == p })
			if random.IntN(3) == 0 {
				p.removeFrom(&trie)
			} else {
				p.addTo(&trie)
				model = append(model, p)
			}
			check()
		}
		for len(model) > 0 {
			model[0].removeFrom(&trie)
			model = model[1:]
			check()
		}
	}
}

func TestManyValuesOnOneFilter(t *testing.T) {
	const count = 100_000
	var trie Trie[int]
	for v := range count {
		trie.Add("a.>", v)
	}
	if got := len(trie.AppendMatches(nil, "a.b")); got != count {
		t.Fatalf("%d matches, want %d", got, count)
	}
	for v := range count - 1 {
		trie.Remove("a.>", v)
	}
	if left := trie.root.children["a"].tail; !slices.Equal(left.values, []int{count - 1}) || cap(left.values) > scanLimit {
		t.Errorf("left with %v in room for %d", left.values, cap(left.values))
	}
}

func TestLiteralOfManyDotsMakesNoNodes(t *testing.T) {
	dots := strings.Repeat(".", 64<<10)
	var trie Trie[int]
	trie.AddLiteral(dots, 1)
	if got := trie.AppendMatches(nil, dots); !slices.Equal(got, []int{1}) || !trie.root.empty() {
		t.Errorf("matches %v, with %d nodes under the root", got, len(trie.root.children))
	}
}

func TestAppendMatchesDoesNotAllocate(t *testing.T) {
	trie := crowdedTrie(100)
	dst := make([]int, 0, 8)
	allocs := testing.AllocsPerRun(100, func() { dst = trie.AppendMatches(dst[:0], "orders.7.paid") })
	if allocs != 0 || len(dst) != 3 {
		t.Errorf("%v allocations for %v", allocs, dst)
	}
}

func BenchmarkAppendMatches(b *testing.B) {
	for _, count := range []int{10, 100_000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			trie := crowdedTrie(count)
			var dst []int
			for b.Loop() {
				dst = trie.AppendMatches(dst[:0], "orders.7.paid")
			}
		})
	}
}

func crowdedTrie(count int) *Trie[int] {
	trie := new(Trie[int])
	trie.Add("orders.>", -1)
	for i := range count {
		trie.Add("orders."+strconv.Itoa(i)+".*", i)
		trie.AddLiteral("orders."+strconv.Itoa(i)+".paid", i)
	}
	return trie
}
