package sorted

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMapMatchesBuiltInMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Map[int]
	want := map[Key]int{}
	for step := range 60_000 {
		key := Key{random.Uint64N(40), random.Uint64N(40)}
		if growing := step/10_000%2 == 0; random.IntN(10) < 9 == growing {
			m.Put(key, step)
			want[key] = step
		} else if value, ok := m.Delete(key); value != want[key] || ok != (want[key] != 0) && step > 0 {
			t.Fatalf("Delete(%v) = %d, %t, want %d", key, value, ok, want[key])
		} else {
			delete(want, key)
		}
		if step%500 != 0 {
			continue
		}
		var got []Key
		for k, value := range m.From(key) {
			if got = append(got, k); *value != want[k] || m.Get(k) != value {
				t.Fatalf("%v has %d, want %d", k, *value, want[k])
			}
		}
		keys := slices.DeleteFunc(slices.SortedFunc(maps.Keys(want), Key.Compare), func(k Key) bool { return k.Less(key) })
		if !slices.Equal(got, keys) || m.Len() != len(want) {
			t.Fatalf("step %d: %d keys from %v of %d, want %d of %d", step, len(got), key, m.Len(), len(keys), len(want))
		}
	}
}

func TestStragglersDoNotEachKeepAPage(t *testing.T) {
	const n = 100 * pageSize
	for _, backwards := range []bool{false, true} {
		var m Map[struct{}]
		for i := range uint64(n) {
			m.Put(Key{Seq: i}, struct{}{})
		}
		for i := range uint64(n) {
			if backwards {
				i = n - 1 - i
			}
			if i%pageSize != 7 {
				m.Delete(Key{Seq: i})
			}
		}
		if m.Len() != 100 || len(m.pages) > 4 {
			t.Errorf("%d items lie in %d pages", m.Len(), len(m.pages))
		}
	}
}
