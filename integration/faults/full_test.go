package faults

import (
	"errors"
	"syscall"
	"testing"

	"github.com/weirmq/weir/internal/testkit/checker"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

const (
	belowReserve = "the disk has less free space than min_free_disk"
	noCheckpoint = "the disk is too full for a checkpoint"

	// reserve leaves room to merge state files, which waits for over 1 MiB to be free.
	reserve = 4 << 20
	plenty  = 1 << 30
)

// Each life fills the disk at another step, and the next starts with no more room.
func TestFullDiskWithoutReserve(t *testing.T) {
	t.Parallel()
	m := newMachine(t, seeded(t), noCheckpoint)
	for range 12 * *rounds {
		m.disk.SetCapacity(plenty)
		must(t, (&life{machine: m, requests: 30}).live())
		m.disk.SetCapacity(m.disk.Used() + m.random.Int64N(8<<10))
		for range 2 {
			if err := (&life{machine: m, requests: 100_000, impatient: true}).live(); !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("the broker ended with %v, want a full disk", err)
			}
		}
		m.disk.SetCapacity(plenty)
		must(t, errors.Join(m.probe(powerLoss), m.probe(kill, powerLoss)))
	}
}

// server is a machine with a broker that is not meant to stop.
type server struct {
	*machine
	*process
}

func serve(m *machine) server {
	p, err := m.start()
	must(m.t, err)
	m.t.Cleanup(func() { must(m.t, p.Close()) })
	return server{m, p}
}

// run sends some requests, and returns a count of their commands.
func (s server) run(requests int, mix ...checker.Kind) func(checker.Kind, checker.Outcome) int {
	since := s.history.Now()
	must(s.t, s.history.Run(s.t.Context(), s.addr, checker.Load{Requests: requests, Mix: mix}))
	return func(kind checker.Kind, outcome checker.Outcome) int { return s.history.Count(since, kind, outcome) }
}

// await sends appends until one has the outcome.
func (s server) await(outcome checker.Outcome) {
	testserver.Eventually(s.t, "an append to be "+outcome.String(), func() bool {
		return s.run(4, checker.Append)(checker.Append, outcome) > 0
	})
}

// wantOnlyAppendsRefused sends each kind of command.
func (s server) wantOnlyAppendsRefused() {
	for _, kind := range []checker.Kind{checker.Range, checker.Deliver, checker.Claim, checker.Ack, checker.Delete, checker.Trim} {
		mix := []checker.Kind{checker.Append, kind, kind}
		if kind == checker.Ack { // it is refused along with any append in its transaction
			mix = mix[1:]
		}
		count := s.run(30, mix...)
		if count(kind, checker.Acknowledged) == 0 || count(kind, checker.Refused) > 0 || count(checker.Append, checker.Acknowledged) > 0 {
			s.t.Fatalf("%s must go on, and appends must not", kind)
		}
	}
}

// check verifies the broker, and what a power loss would leave of it.
func (s server) check() {
	must(s.t, s.probe(powerLoss))
	must(s.t, s.history.Verify(s.addr))
}

func TestAppendsWaitWhileAnotherProgramFillsTheDisk(t *testing.T) {
	t.Parallel()
	m := newMachine(t, seeded(t), belowReserve)
	m.minFreeDisk = reserve
	s := serve(m)
	for range 2 * *rounds {
		s.run(150, checker.Append)
		m.disk.SetCapacity(m.disk.Used() + reserve/2)
		s.await(checker.Refused)
		s.wantOnlyAppendsRefused()
		s.check()
		m.disk.SetCapacity(plenty)
		s.await(checker.Acknowledged)
		s.check()
	}
}

// The log and the block files give their space back with no help but the trims.
func TestTrimsMakeRoomOnADiskThatAppendsHaveFilled(t *testing.T) {
	t.Parallel()
	m := newMachine(t, seeded(t), belowReserve)
	m.minFreeDisk, m.memory = reserve, 32<<10
	m.disk.SetCapacity(reserve + 250<<10)
	s := serve(m)
	for range *rounds {
		// A checkpoint takes more for a moment than it keeps.
		testserver.Eventually(t, "the disk to stay full", func() bool { return s.run(50, checker.Append)(checker.Append, checker.Acknowledged) == 0 })
		s.check()
		full := m.disk.Used()
		s.run(300, checker.Trim, checker.Trim, checker.Delete)
		testserver.Eventually(t, "the space to come back", func() bool { return m.disk.Used() < full*3/4 })
		s.await(checker.Acknowledged)
		s.check()
	}
}
