package shard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/core"
)

// MaxWindow is the most unacknowledged entries that a Member may have.
const MaxWindow = 100_000

// ErrTakenOver ends a Member when another joins its group under the same name.
var ErrTakenOver = errors.New("another connection has joined under this consumer's name")

// ErrRemoved ends a Member whose consumer an operator has removed. It is a core.ErrNoConsumer.
var ErrRemoved = fmt.Errorf("%w: an operator has removed it", core.ErrNoConsumer)

// MemberOptions describes a push member of a group.
type MemberOptions struct {
	Stream, Group string
	// Consumer may be empty. The member then gets a random name, and is Transient.
	Consumer string
	// Window is the most entries that the member has unacknowledged, from 1 to MaxWindow.
	Window int
	// Transient removes the consumer after the member has left and others have taken its entries.
	Transient bool
	// Protocol is the adapter's type. Descriptions of the group show it.
	Protocol string
	// Pace, if set, narrows the window further.
	Pace Pace
}

// Pace is a protocol's own flow control. Its methods are called inside a Tx. When Room has grown, call
// Tx.WakeMember.
type Pace interface {
	// Room returns how many more entries the client can take now.
	Room() int
	// Has reports whether the client already has an entry, and must not be sent it again.
	Has(core.ID) bool
}

type memberKey struct{ stream, group, consumer string }

// Member is a connected consumer. It gets its entries through a Feed, or by calling Next, and acknowledges them
// with Tx.Ack. When it leaves, or the broker restarts, its unacknowledged entries go to the group's next reader.
type Member struct {
	puller
	key      memberKey
	window   int
	protocol string
	pace     Pace
	feed     *Feed // its latest, guarded by Shard.mu
	removed  bool  // by Tx.RemoveConsumer; guarded likewise
}

// AddMember adds a member to a group, in place of any that has its name. It needs Consume, and returns
// core.ErrNoStream or core.ErrNoGroup unless the group exists.
func (tx *Tx) AddMember(opts MemberOptions) (*Member, error) {
	if err := tx.Require(access.Consume, opts.Stream); err != nil {
		return nil, err
	} else if opts.Window < 1 || opts.Window > MaxWindow {
		return nil, fmt.Errorf("%w: a window is from 1 to %d entries", core.ErrInvalid, MaxWindow)
	}
	if opts.Consumer == "" {
		opts.Consumer, opts.Transient = "member-"+rand.Text()[:12], true
	}
	if err := tx.Tx.Join(opts.Stream, opts.Group, opts.Consumer, core.JoinOptions{Transient: opts.Transient}); err != nil {
		return nil, err
	}
	m := &Member{
		puller: puller{s: tx.s, actor: tx.actor}, key: memberKey{opts.Stream, opts.Group, opts.Consumer},
		window: opts.Window, protocol: opts.Protocol, pace: opts.Pace,
	}
	if former := tx.s.members[m.key]; former != nil {
		tx.WakeMember(former) // so that it finds out
	}
	tx.s.members[m.key] = m
	return m, nil
}

// MemberProtocol returns the protocol by which a consumer last read, if that is known, and whether it is connected as a
// Member. It needs Describe.
func (tx *Tx) MemberProtocol(stream, group, consumer string) (protocol string, connected bool) {
	if !tx.allowed(access.Describe, stream) {
		return "", false
	} else if m := tx.s.members[memberKey{stream, group, consumer}]; m != nil {
		return m.protocol, true
	}
	return tx.s.readers.Of(stream, group, consumer).Protocol, false
}

// WakeMember makes a member that is waiting for entries ask its Pace again.
func (tx *Tx) WakeMember(m *Member) { tx.WakeFeed(m.feed) }

// Consumer returns the member's name in its group.
func (m *Member) Consumer() string { return m.key.consumer }

// Next waits until there are entries and room for them in the window, and returns them once their delivery is
// durable. Only one goroutine may call it at a time. If the context ends first, nothing is lost and Next may be
// called again. Any other error is final: ErrTakenOver, ErrRemoved, or core's error for the stream, group or
// consumer that was removed.
func (m *Member) Next(ctx context.Context) ([]Delivered, error) {
	batch, err := m.next(ctx, m)
	return batch.Entries, err
}

func (m *Member) attach(f *Feed) WaitOptions {
	m.feed = f
	return WaitOptions{Streams: []string{m.key.stream}, Reader: &Reader{m.key.group, m.key.consumer}}
}

func (m *Member) read(tx *Tx, r *feedRead) error {
	outstanding, err := tx.Outstanding(m.key.stream, m.key.group, m.key.consumer)
	if m.removed {
		return ErrRemoved
	} else if err != nil {
		return err
	} else if m.s.members[m.key] != m {
		return ErrTakenOver
	}
	r.opts.Count = min(r.opts.Count, int64(m.window-outstanding))
	if m.pace != nil {
		r.opts.Count, r.opts.Skip = min(r.opts.Count, int64(m.pace.Room())), m.pace.Has
	}
	return GroupSource{Stream: m.key.stream, Reader: Reader{m.key.group, m.key.consumer}}.read(tx, r)
}

// Close removes a member whose client was lost. In a group with a policy, each entry that it had has used up a
// delivery, unless the broker is closing. Any goroutine may call Close and Leave, and only the first call counts.
func (m *Member) Close() { m.leave(core.Failed) }

// Leave removes a member whose client said that it was going. That uses up no delivery.
func (m *Member) Leave() { m.leave(core.Unattempted) }

func (m *Member) leave(blame core.Blame) {
	_, _ = m.s.submit(func(tx *Tx) { tx.RemoveMember(m, blame) }) // a stopped shard does this at its next start
}

// RemoveMember is Member.Close as part of a step, or Member.Leave if blame is core.Unattempted. The member's Feed,
// unless it has been stopped, ends with an error.
func (tx *Tx) RemoveMember(m *Member, blame core.Blame) {
	if tx.s.draining.Load() {
		blame = core.Unattempted
	}
	if tx.s.members[m.key] == m {
		delete(tx.s.members, m.key)
		tx.s.readers.Left(m.key.stream, m.key.group, m.key.consumer, m.protocol)
		tx.Tx.Leave(m.key.stream, m.key.group, m.key.consumer, blame)
		tx.WakeMember(m)
	}
}
