package core

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func (r *rig) hide(values ...string) (slots []Slot) {
	r.t.Helper()
	for _, value := range values {
		slot, err := r.tx().Hidden("s").Append([]byte(value))
		r.must(err)
		slots = append(slots, slot)
	}
	return slots
}

func (r *rig) hidden(from uint64) string {
	r.t.Helper()
	values, err := r.tx().Hidden("s").Read(from, 10, 1<<20)
	r.must(err)
	var texts []string
	for _, value := range values {
		texts = append(texts, string(value.Bytes))
	}
	return strings.Join(texts, " ")
}

func TestHiddenStreamIsOutOfSight(t *testing.T) {
	r := newRig(t)
	slots := r.hide("a", "b", "c")
	names, _ := r.tx().Scan(0, 0)
	all, _ := r.tx().Streams()
	expect(t, len(names)+all+r.woken, 0)

	r.fill(1)
	r.tx().DeleteAllStreams()
	r.tx().Hidden("s").Remove(slots[1])
	r.tx().Hidden("s").Remove(slots[1])
	r.seal()
	r.evict()
	r.restart()
	expect(t, r.hidden(0), "a c")
	expect(t, r.tx().Hidden("s").Info(), HiddenInfo{2, slots[0].Size + slots[2].Size, 1, 4})

	h := r.tx().Hidden("s")
	expect(t, [4]uint64{h.Seek(0), h.Seek(2), h.Seek(3), h.Seek(9)}, [4]uint64{1, 3, 3, 4})
	expect(t, h.Count(2, 9), 1)

	r.e.Checkpoints().Refuse("no disk")
	_, err := r.tx().Hidden("s").Append(nil)
	expect(t, errors.Is(err, ErrFull), true)
	expect(t, r.tx().Hidden("s").AppendAccepted(nil).Ordinal, 4)
	r.tx().Hidden("s").Drop()
	r.restart()
	expect(t, r.tx().Hidden("s").Info(), HiddenInfo{First: 1, Next: 1})
}

func TestHiddenValuesKeepTheirSlotsAcrossAGapInTheLog(t *testing.T) {
	r := newRig(t)
	first := r.hide("a", "b")
	before := r.seal()
	lost := r.hide("lost")
	r.seal()
	last := r.hide("d")
	r.tx().Hidden("s").Remove(first[0])
	r.tx().Hidden("s").Remove(lost[0])
	r.must(r.tx().SetState("key", "value"))
	after := r.seal()

	r = newRig(t)
	r.must(r.e.Apply(before))
	losses, _ := r.e.Checkpoints().ReplayAfterGap(slices.Values([][]byte{nil, after}))
	expect(t, len(losses), 1)
	expect(t, r.hidden(0), "b d")
	expect(t, r.hidden(last[0].Ordinal), "d")
	expect(t, r.tx().Hidden("s").Info().Bytes, first[1].Size+last[0].Size)
	value, _ := r.tx().State("key")
	expect(t, value, "value")
}
