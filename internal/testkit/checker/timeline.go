package checker

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// The commands that only a Timeline sends.
const (
	Latest  Kind = "XREVRANGE"
	Pending Kind = "XPENDING"
)

const (
	timelineStreams = 3
	timelineGroup   = "g"
	// readCount is the most entries that one read asks for.
	readCount = 2
	// allPending is more entries than are ever pending.
	allPending = "1000000"
)

// Timeline is a history of appends, reads, group reads and acks, each with the moments
// between which it took effect. A [Checker] finds what was lost in the end. A Timeline also
// finds a reply that was stale or early when it was given. It is safe for concurrent use.
type Timeline struct {
	name string
	opts Options

	mu       sync.Mutex // guards the fields below
	calls    []*call
	now      Mark
	clients  int
	unacked  map[string][]id // by stream: delivered, and not yet chosen for an ack
	answered map[Kind]int
}

// call is one command. Its answered is 0 until there is a reply.
type call struct {
	kind             Kind
	stream, consumer string
	value            string // to append
	id               id     // to acknowledge

	sent, answered Mark
	outcome        Outcome
	told           []entry // without values for Pending
	acked          bool    // the entry was pending
	problem        string
}

// NewTimeline creates at addr the groups of some new streams, whose names start with name.
// After an error it may be called again.
func NewTimeline(addr, name string, opts Options) (*Timeline, error) {
	l := &Timeline{name: name, opts: opts.filled(), unacked: map[string][]id{}, answered: map[Kind]int{}}
	var commands [][]string
	for n := range timelineStreams {
		commands = append(commands, []string{"XGROUP", "CREATE", l.stream(n), timelineGroup, "0", "MKSTREAM"})
	}
	return l, create(addr, l.opts, commands)
}

func (l *Timeline) stream(n int) string { return l.name + ":" + strconv.Itoa(n) }

// Answered returns how many commands of a kind have been acknowledged.
func (l *Timeline) Answered(kind Kind) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.answered[kind]
}

// Run sends commands of the kinds in mix on one connection, one at a time and at most one in
// each interval, until that fails or ctx ends. The kinds are Append, Latest, Deliver, Ack and Pending.
func (l *Timeline) Run(ctx context.Context, addr string, interval time.Duration, mix ...Kind) error {
	conn, err := dial(addr, l.opts)
	if err != nil {
		return err
	}
	defer conn.Close()
	l.mu.Lock()
	l.clients++
	consumer, random := "c"+strconv.Itoa(l.clients), rand.New(rand.NewPCG(l.opts.Seed, uint64(l.clients)))
	l.mu.Unlock()
	pace := time.NewTicker(interval)
	defer pace.Stop()
	for ; ctx.Err() == nil; <-pace.C {
		c := l.begin(mix[random.IntN(len(mix))], consumer, random)
		replies, err := conn.exchange([][]string{c.words()})
		if err != nil {
			return err
		}
		l.finish(c, replies[0])
	}
	return nil
}

func (l *Timeline) begin(kind Kind, consumer string, random *rand.Rand) *call {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now++
	c := &call{kind: kind, stream: l.stream(random.IntN(timelineStreams)), consumer: consumer, sent: l.now}
	switch unacked := l.unacked[c.stream]; {
	case kind == Append:
		c.value = fmt.Sprint("v", l.now)
	case kind == Ack && len(unacked) == 0:
		c.kind = Pending
	case kind == Ack:
		// Some are acknowledged twice, and only one of those may count.
		if c.id = unacked[0]; random.IntN(8) > 0 {
			l.unacked[c.stream] = unacked[1:]
		}
	}
	l.calls = append(l.calls, c)
	return c
}

func (c *call) words() []string {
	name, count := string(c.kind), strconv.Itoa(readCount)
	switch c.kind {
	case Append:
		return []string{name, c.stream, "*", field, c.value}
	case Latest:
		return []string{name, c.stream, "+", "-", "COUNT", count}
	case Range:
		return []string{name, c.stream, "-", "+"}
	case Deliver:
		return []string{name, "GROUP", timelineGroup, c.consumer, "COUNT", count, "STREAMS", c.stream, ">"}
	case Ack:
		return []string{name, c.stream, timelineGroup, c.id.String()}
	default:
		return []string{name, c.stream, timelineGroup, "-", "+", allPending}
	}
}

func (l *Timeline) finish(c *call, reply resptest.Value) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.now++
	c.answered = l.now
	if c.take(reply, l.opts); c.outcome != Acknowledged {
		return
	}
	if l.answered[c.kind]++; c.kind == Deliver {
		for _, e := range c.told {
			l.unacked[c.stream] = append(l.unacked[c.stream], e.id)
		}
	}
}

// take fills in what the reply says.
func (c *call) take(reply resptest.Value, opts Options) {
	if reply.Kind == '-' {
		if c.outcome = Refused; !opts.refuses(reply.Text) {
			c.problem = reply.String()
		}
		return
	}
	var d decoder
	switch c.outcome = Acknowledged; c.kind {
	case Append:
		c.told = []entry{{d.id(reply), c.value}}
	case Latest, Range:
		c.told = d.entries(reply)
	case Deliver:
		if !reply.Null {
			c.told = d.entries(d.item(d.item(reply, 0), 1))
		}
	case Ack:
		c.acked = d.number(reply) == 1
	default:
		for _, p := range d.list(reply) {
			c.told = append(c.told, entry{id: d.id(d.item(p, 0))})
		}
	}
	if d.err != nil {
		c.problem = d.err.Error()
	}
}
