package core

import (
	"fmt"
	"testing"
)

func TestGapsAreTheRemovedOrdinals(t *testing.T) {
	r := newRig(t)
	r.fill(9000)
	var want []uint64
	for ordinal := uint64(2); ordinal <= 9000; ordinal++ {
		if ordinal == 7 || ordinal > 3000 && ordinal < 7000 || ordinal > 8990 {
			want = append(want, ordinal)
		}
	}
	_, err := r.tx().Delete("s", idsOf(append([]uint64{1}, want...)...), KeepRefs)
	r.must(err)
	r.fromLogAndCheckpoint(func() {
		for _, limit := range []int{0, 1, 2500, 100_000} {
			got, err := r.tx().Gaps("s", limit)
			r.must(err)
			expect(t, fmt.Sprint(got), fmt.Sprint(want[:min(limit, len(want))]))
		}
	})
}
