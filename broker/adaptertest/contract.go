package adaptertest

import (
	"context"
	"fmt"
	"testing"

	"github.com/weirmq/weir/broker"
)

// The streams and group that the contract's broker.yaml declares. Each stream
// captures the subjects below its name.
const (
	// In is where a Publisher's messages must be stored.
	In = "in"
	// Out is the stream that a Worker reads.
	Out = "out"
	// Group is the group of Out that a Worker joins, unless Contract names another.
	Group = "workers"
)

// maxEntrySize is the limit in the contract's broker.yaml.
const maxEntrySize = 64 << 10

// Contract tells Run how to drive an adapter as its clients do.
type Contract struct {
	Type broker.AdapterType
	// Setup is called for each test. It starts whatever the adapter connects to.
	Setup func(t *testing.T) Driver
	// Group, if not empty, is the group of Out that the adapter reads by.
	Group string
	// Push says that a worker's entries go to the next reader when it leaves.
	Push bool
	// AcksOversized says that the protocol cannot refuse a message, so one that
	// can never be stored is acknowledged and dropped.
	AcksOversized bool
}

// Driver is one test's way to the adapter.
type Driver struct {
	// Item is the adapter's item in broker.yaml, as a flow mapping on one line.
	Item string
	// Publisher and Worker connect a client. The tests of one that is nil are skipped.
	Publisher func(b *Broker) Publisher
	Worker    func(b *Broker) Worker
}

// Publisher is a client that adds to the stream In. Its methods may be called
// on any goroutine, one at a time, and must return when their context ends.
type Publisher interface {
	// Publish sends a payload, to be stored as the field "data", and returns nil
	// only if the adapter acknowledged it.
	Publish(ctx context.Context, payload []byte) error
	Close()
}

// Worker is a client that is a member of the group. Its methods are called as a
// Publisher's are.
type Worker interface {
	// Receive waits for the next entry, and returns its field "data".
	Receive(ctx context.Context) (payload []byte, err error)
	// Ack acknowledges the entry that Receive last returned.
	Ack(ctx context.Context) error
	// Close disconnects without acknowledging anything.
	Close()
}

// Run tests the promises that hold whatever the protocol.
func Run(t *testing.T, c Contract) {
	if c.Group == "" {
		c.Group = Group
	}
	for _, test := range []struct {
		name string
		run  func(*trial)
	}{
		{"refuses an unknown key", refusesUnknownKey},
		{"stores what it acknowledges", storesWhatItAcknowledges},
		{"acknowledges only after the sync", acknowledgesAfterSync},
		{"stores no oversized entry", storesNoOversizedEntry},
		{"delivers in order", deliversInOrder},
		{"delivers only after the sync", deliversAfterSync},
		{"shares a group", sharesGroup},
		{"loses nothing with a worker", losesNothingWithWorker},
		{"closes with clients connected", closesWithClients},
	} {
		t.Run(test.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			test.run(&trial{T: t, ctx: ctx, contract: c, driver: c.Setup(t)})
		})
	}
}

// trial is one test of the contract.
type trial struct {
	*testing.T
	ctx      context.Context
	contract Contract
	driver   Driver
	b        *Broker
}

func configWith(item string) string {
	return fmt.Sprintf("adapters:\n  - %s\nlimits: {max_entry_size: %d}\nstreams:\n"+
		"  %s: {subjects: [\"%[3]s.>\"]}\n  %s: {subjects: [\"%[4]s.>\"], groups: {%s: {}}}\n", item, maxEntrySize, In, Out, Group)
}

func (t *trial) start() {
	if t.b == nil {
		t.b = Start(t.T, configWith(t.driver.Item), t.contract.Type)
	}
}

func (t *trial) publisher() Publisher { return connect(t, t.driver.Publisher) }
func (t *trial) worker() Worker       { return connect(t, t.driver.Worker) }

func connect[C interface{ Close() }](t *trial, dial func(*Broker) C) C {
	if dial == nil {
		t.Skip("the adapter has no such client")
	}
	t.start()
	client := dial(t.b)
	t.Cleanup(client.Close)
	return client
}

func (t *trial) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
