package overlap

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/subject"
)

func TestFindAgreesWithComparingEveryPair(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20000 {
		filters := make([]Filter, random.IntN(7))
		for i := range filters {
			tokens := make([]string, 1+random.IntN(4))
			for j := range tokens {
				tokens[j] = []string{"a", "b", "c", "*"}[random.IntN(4)]
			}
			if random.IntN(6) == 0 {
				tokens[len(tokens)-1] = ">"
			}
			filters[i] = Filter{strings.Join(tokens, "."), random.IntN(3)}
		}
		clash := func(a, b Filter) bool { return a.Owner != b.Owner && subject.Overlap(a.Text, b.Text) }
		want := slices.ContainsFunc(filters, func(a Filter) bool {
			return slices.ContainsFunc(filters, func(b Filter) bool { return clash(a, b) })
		})

		pairs := Find(filters, 2)
		if want != (len(pairs) > 0) || len(pairs) > 2 {
			t.Fatalf("%v: found %v", filters, pairs)
		}
		for _, pair := range pairs {
			if pair.Earlier >= pair.Later || !clash(filters[pair.Earlier], filters[pair.Later]) {
				t.Fatalf("%v: wrong pair %v", filters, pair)
			}
		}
	}
}

func TestFindAmongManyFilters(t *testing.T) {
	var filters []Filter
	for i := range 100_000 {
		shape := []string{"site.%d.temp.>", "site.*.door.%d", "*.*.alarm.%d"}[i%3]
		filters = append(filters, Filter{fmt.Sprintf(shape, i), i})
	}
	filters = append(filters, Filter{"site.x.door.4", -1})
	if got, want := Find(filters, 10), []Pair{{4, 100_000}}; !slices.Equal(got, want) {
		t.Errorf("found %v, want %v", got, want)
	}
}
