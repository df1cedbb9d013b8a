package core

import (
	"errors"
	"fmt"
	"testing"
)

// configure is Configure as at the start of a single node.
func (r *rig) configure(streams ...ConfiguredStream) error {
	_, err := r.tx().Configure(streams, ConfigureOptions{})
	return err
}

func TestReloadChangesOnlyTheKeysThatChanged(t *testing.T) {
	r := newRig(t)
	reload := func(p Policy, kept Retention, wantPolicy Policy, wantKept Retention, changes int) {
		t.Helper()
		c := configuredWith("s", p)
		c.Retention = kept
		result, err := r.tx().Configure([]ConfiguredStream{c}, ConfigureOptions{KeepRunTime: true})
		r.must(err)
		expect(t, show(r.tx().Policy("s", "g"))+show(r.tx().Retention("s")), show(wantPolicy, nil, wantKept, nil))
		expect(t, len(result.Policies)+len(result.Retentions), changes)
	}
	file, limits := Policy{AckWait: 1, MaxDeliveries: 1}, Retention{MaxAge: 1, MaxEntries: 1}
	reload(file, limits, file, limits, 0)

	set, raised := Policy{AckWait: 9, MaxDeliveries: 1, OrderBy: "k"}, Retention{MaxAge: 9, MaxEntries: 1}
	r.must(errors.Join(r.tx().SetPolicy("s", "g", set), r.tx().SetRetention("s", raised)))
	reload(file, limits, set, raised, 0)
	r.seal()
	r.evict()
	r.restart() // as on another node of a cluster
	reload(file, limits, set, raised, 0)

	file.MaxDeliveries, set.MaxDeliveries, limits.MaxEntries, raised.MaxEntries = 2, 2, 0, 0
	reload(file, limits, set, raised, 2)
	file.AckWait, set.AckWait, limits.MaxAge = 3, 3, 3
	reload(file, limits, set, limits, 2)

	r.must(errors.Join(r.tx().SetPolicy("s", "g", Policy{}), r.tx().SetRetention("s", Retention{})))
	reload(file, limits, Policy{}, Retention{}, 0)
	r.tx().DeleteStream("s")
	reload(file, limits, file, limits, 0)
	reload(Policy{}, Retention{}, Policy{}, Retention{}, 2)
}

func TestClientsSettingsPrevailInAConflictThatIsAllowed(t *testing.T) {
	r := rigWithPolicy(t, 0, Policy{DeadLetter: "t"})
	r.must(r.tx().SetSubjects("s", []string{"jobs.eu"}))
	c := configuredWith("t", Policy{AckWait: 5, DeadLetter: "s"})
	c.Subjects = []string{"jobs.>"}
	result, err := r.tx().Configure([]ConfiguredStream{c}, ConfigureOptions{KeepRunTime: true, AllowConflicts: true})
	r.must(err)
	expect(t, len(result.Conflicts), 2)
	expect(t, show(r.tx().Policy("t", "g")), show(Policy{AckWait: 5}, nil))
	capturers := func() string { return fmt.Sprint(show(r.tx().Capturer("jobs.eu")), show(r.tx().Capturer("jobs.us"))) }
	expect(t, capturers(), "s true t true ")
	r.must(r.tx().SetSubjects("s", []string{"jobs.eu", "other"}))
	r.tx().DeleteStream("s")
	expect(t, capturers(), "t true t true ")
}
