package checker

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestATimelineAcceptsWeirAndNoticesALostEntry(t *testing.T) {
	addr := startBroker(t)
	l, err := NewTimeline(addr, "timeline", Options{Seed: 1})
	must(t, err)
	mix := []Kind{Append, Latest, Deliver, Ack, Pending}
	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	failures := make([]error, 4)
	for i := range failures {
		clients.Go(func() { failures[i] = l.Run(ctx, addr, time.Microsecond, mix...) })
	}
	for _, kind := range mix {
		testserver.Eventually(t, "replies to "+string(kind), func() bool { return l.Answered(kind) >= 200 })
	}
	stop()
	clients.Wait()
	must(t, errors.Join(append(failures, l.Verify(addr))...))

	side := resptest.Dial(t, addr)
	side.Expect("XDEL timeline:0 "+side.Do("XRANGE", "timeline:0", "-", "+").Items[0].Items[0].Text, ":1")
	var violations Violations
	if err := l.Verify(addr); !errors.As(err, &violations) || violations[0].Rule != NotLinearizable {
		t.Fatalf("after an entry was lost, Verify returned %v", err)
	}
}

// told returns a call between two moments. With answered 0 it has had no reply.
func told(kind Kind, sent, answered Mark, numbers ...uint64) *call {
	c := &call{kind: kind, consumer: "c", sent: sent, answered: answered}
	switch kind {
	case Append:
		c.value = numbered(numbers)[0].value
	case Ack:
		c.id, c.acked, numbers = id{ms: numbers[0]}, true, nil
	}
	if answered != 0 {
		c.outcome, c.told = Acknowledged, numbered(numbers)
	}
	return c
}

func numbered(numbers []uint64) (entries []entry) {
	for _, n := range numbers {
		entries = append(entries, entry{id{ms: n}, "v" + strconv.FormatUint(n, 10)})
	}
	return entries
}

func TestWhichHistoriesAreLinearizable(t *testing.T) {
	first, read := told(Append, 1, 2, 1), told(Deliver, 3, 4, 1)
	refused := told(Append, 1, 0, 1)
	refused.outcome, refused.answered = Refused, 2
	for name, c := range map[string]struct {
		calls            []*call
		entries, pending []uint64
		fine             bool
	}{
		"a read beside an append":        {[]*call{told(Append, 1, 4, 1), told(Latest, 2, 3)}, []uint64{1}, nil, true},
		"a stale read":                   {[]*call{first, told(Latest, 3, 4)}, []uint64{1}, nil, false},
		"a read that goes back":          {[]*call{told(Append, 1, 0, 1), told(Latest, 2, 3, 1), told(Latest, 4, 5)}, []uint64{1}, nil, false},
		"an unknown append comes late":   {[]*call{told(Append, 1, 0, 1), told(Latest, 2, 3)}, []uint64{1}, nil, true},
		"an unknown append never comes":  {[]*call{told(Append, 1, 0, 1), told(Latest, 2, 3)}, nil, nil, true},
		"a read of what never came":      {[]*call{told(Append, 1, 0, 1), told(Latest, 2, 3, 1)}, nil, nil, false},
		"a refused append comes":         {[]*call{refused}, []uint64{1}, nil, false},
		"a lost append":                  {[]*call{first}, nil, nil, false},
		"IDs that go back":               {[]*call{told(Append, 1, 2, 2), told(Append, 3, 4, 1)}, []uint64{1, 2}, nil, false},
		"two deliveries":                 {[]*call{first, read, told(Deliver, 5, 6, 1)}, []uint64{1}, []uint64{1}, false},
		"a stale group read":             {[]*call{first, told(Deliver, 3, 4)}, []uint64{1}, nil, false},
		"an unknown group read comes":    {[]*call{first, told(Deliver, 3, 0), told(Deliver, 4, 5)}, []uint64{1}, []uint64{1}, true},
		"a pending entry that none read": {[]*call{first}, []uint64{1}, []uint64{1}, false},
		"a lost pending entry":           {[]*call{first, read}, []uint64{1}, nil, false},
		"a lost ack":                     {[]*call{first, read, told(Ack, 5, 6, 1)}, []uint64{1}, []uint64{1}, false},
		"two acks that both count":       {[]*call{first, read, told(Ack, 5, 6, 1), told(Ack, 7, 8, 1)}, []uint64{1}, nil, false},
		"a stale pending list":           {[]*call{first, read, told(Ack, 5, 6, 1), told(Pending, 7, 8, 1)}, []uint64{1}, nil, false},
		"an unknown ack comes":           {[]*call{first, read, told(Ack, 5, 0, 1), told(Pending, 7, 8, 1)}, []uint64{1}, nil, true},
		"an unknown ack never comes":     {[]*call{first, read, told(Ack, 5, 0, 1)}, []uint64{1}, []uint64{1}, true},
	} {
		pending := map[id]delivery{}
		for _, e := range numbered(c.pending) {
			pending[e.id] = delivery{"c", 1}
		}
		final := stream{entries: numbered(c.entries), groups: map[string]group{timelineGroup: {pending: pending}}}
		if violations := judge("s", c.calls, final, 10); (len(violations) == 0) != c.fine {
			t.Errorf("%s: got the violations %v", name, violations)
		}
	}
}
