package checker

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weirmq/weir/adapters/resp"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/internal/testkit/resptest"
)

const brokerYAML = `{sync: 1s, limits: {min_free_disk: 0B}, adapters: [{type: resp, listen: "127.0.0.1:0"}]}`

func startBroker(t *testing.T) string { return adaptertest.Start(t, brokerYAML, resp.Type).Addr() }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig writes a history and a broker's state apart from each other. All its
// commands are for one stream.
type rig struct {
	*Checker
	t    *testing.T
	addr string
	side *resptest.Conn
}

// newRig empties the broker, and verifies a stream with the entries 1-0 to 4-0, of
// which g0 has the first two pending with c0.
func newRig(t *testing.T, addr string, opts Options) *rig {
	r := &rig{New(opts), t, addr, resptest.Dial(t, addr)}
	r.behind("FLUSHALL")
	must(t, r.createGroups(addr))
	for _, e := range entries(1, 2, 3, 4) {
		r.record(Unknown, add(e.value))
		r.behind("XADD $s " + e.id.String() + " value " + e.value)
	}
	r.send(deliver("c0", 2))
	r.verify()
	return r
}

func (r *rig) verify() {
	r.t.Helper()
	must(r.t, r.Verify(r.addr))
}

// behind changes the broker and not the history. $s stands for the stream.
func (r *rig) behind(lines ...string) {
	r.t.Helper()
	for _, line := range lines {
		if reply := r.side.Do(strings.Fields(strings.ReplaceAll(line, "$s", streamName(0)))...); reply.Kind == '-' {
			r.t.Fatalf("%s: %s", line, reply)
		}
	}
}

// record changes the history and not the broker.
func (r *rig) record(outcome Outcome, request ...command) []command {
	request, place := r.start(request)
	if outcome != Unknown {
		for i := range request {
			request[i].outcome = outcome
		}
		r.finish(place, request)
	}
	return request
}

// send changes both, as a client does.
func (r *rig) send(request ...command) []command {
	r.t.Helper()
	conn, err := dial(r.addr, r.opts)
	must(r.t, err)
	defer conn.Close()
	request, place := r.start(request)
	must(r.t, r.Checker.send(conn, request))
	r.finish(place, request)
	return request
}

func (r *rig) start(request []command) (_ []command, place int) {
	request = slices.Clone(request)
	for i := range request {
		request[i].stream = streamName(0)
	}
	client := r.newClient()
	r.mu.Lock()
	defer r.mu.Unlock()
	return request, r.begin(client.number, request)
}

func ids(ms ...uint64) (found []id) {
	for _, n := range ms {
		found = append(found, id{ms: n})
	}
	return found
}

// entries returns some of those that a rig starts with.
func entries(ms ...uint64) (found []entry) {
	for _, n := range ms {
		found = append(found, entry{id{ms: n}, "e" + strconv.FormatUint(n, 10)})
	}
	return found
}

func add(value string) command { return command{kind: Append, value: value} }

// added is an append with its reply.
func added(value string, ms uint64) command {
	return command{kind: Append, value: value, told: []entry{{id{ms: ms}, value}}}
}

func ack(ms ...uint64) command { return command{kind: Ack, group: "g0", ids: ids(ms...)} }

func claim(consumer string, ms ...uint64) command {
	return command{kind: Claim, group: "g0", consumer: consumer, ids: ids(ms...)}
}

func deliver(consumer string, count int) command {
	return command{kind: Deliver, group: "g0", consumer: consumer, count: count}
}
