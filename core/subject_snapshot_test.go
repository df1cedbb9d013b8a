package core

import (
	"errors"
	"fmt"
	"testing"
)

func showSnapshot(s Snapshot, err error) (text string) {
	for _, entry := range s.Entries {
		subject, _ := entry.Field(SubjectField)
		text += fmt.Sprintf("%s@%d ", subject, entry.Ordinal)
	}
	return fmt.Sprintf("%sof %d, %d left, through %d, %v", text, s.Subjects, s.Left, s.Through, err)
}

func TestSnapshotKeepsToItsOptions(t *testing.T) {
	r := newRig(t)
	r.put("s", "a.1", "a.2", "b", "a.1", "a.3")
	for want, opts := range map[string]SnapshotOptions{
		"a.2@2 a.1@4 a.3@5 of 3, 0 left, through 5, <nil>": {MaxSubjects: 3, Through: 99},
		"a.1@1 a.2@2 of 2, 0 left, through 3, <nil>":       {Through: 3, MaxSubjects: 2},
		"a.1@4 of 3, 1 left, through 5, <nil>":             {From: 3, Count: 1},
		"a.2@2 of 3, 2 left, through 5, <nil>":             {MaxBytes: 1},
	} {
		opts.Filters = []string{"a.*", "a.1"}
		expect(t, showSnapshot(r.tx().Snapshot("s", opts)), want)
	}
	_, err := r.tx().Snapshot("s", SnapshotOptions{MaxSubjects: 3})
	expect(t, errors.Is(err, ErrTooLarge), true)
}

func TestSnapshotOfSubjectsThatKeepChanging(t *testing.T) {
	r := newRig(t)
	r.must(r.tx().CreateStream("s"))
	r.must(r.tx().SetRetention("s", Retention{MaxPerSubject: 1}))
	r.put("s", "cold")
	for _, name := range keyNames(6000) {
		r.put("s", name+".p.q", name+".r.s")
	}
	r.put("s", "hot")
	r.seal()
	r.evict()
	releases := 0
	var change func()
	change = func() {
		if releases++; releases == 1 {
			r.put("s", "a.new.p.s") // behind the walk
		}
		r.put("s", "hot")
		r.meanwhile = change
	}
	r.meanwhile = change
	got := showSnapshot(r.tx().Snapshot("s", SnapshotOptions{Filters: []string{"hot", "*.*.p.s", "*.*.r.q", "cold"}}))
	r.meanwhile = nil
	expect(t, releases >= 2, true)
	last := 12_003 + releases
	expect(t, got, fmt.Sprintf("cold@1 a.new.p.s@12003 hot@%d of 3, 0 left, through %[1]d, <nil>", last))
}
