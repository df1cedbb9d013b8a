package nodefile

import "testing"

func TestHistoriesContradictEachOtherOnlyWhereTheyMustAgree(t *testing.T) {
	own := History{{10, 2, 22}, {20, 3, 33}, {30, 5, 55}}
	for name, c := range map[string]struct {
		other History
		index uint64
		want  bool
	}{
		"the same":                          {own, 35, false},
		"one that goes on":                  {History{{10, 2, 22}, {20, 3, 33}, {30, 5, 55}, {40, 6, 66}}, 39, false},
		"another tail":                      {History{{10, 2, 22}, {20, 3, 33}, {25, 6, 66}}, 24, false},
		"another term at the entry":         {History{{10, 2, 22}, {20, 3, 33}, {25, 6, 66}}, 25, true},
		"a term that was used again":        {History{{10, 2, 22}, {20, 3, 77}}, 12, true},
		"one without tags":                  {History{{10, 2, 0}, {20, 3, 0}}, 25, false},
		"one that starts after the entry":   {History{{50, 5, 55}}, 35, false},
		"an earlier term after the entry":   {History{{50, 3, 33}}, 35, true},
		"an entry before its own start":     {History{{1, 1, 0}, {10, 2, 22}}, 5, false},
		"a later term before its own start": {History{{1, 4, 44}}, 5, true},
	} {
		if got, back := own.Contradicts(c.other, c.index), c.other.Contradicts(own, c.index); got != c.want || back != c.want {
			t.Errorf("%s: got %t, and %t the other way round; want %t", name, got, back, c.want)
		}
	}
}
