package core

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/weirmq/weir/core/internal/wire"
)

const (
	// MaxWait is the longest wait, delay or backoff: 3,650 days.
	MaxWait = 3650 * 24 * 60 * 60 * 1000
	// MaxBackoffSteps is the most waits in a Policy's Backoff.
	MaxBackoffSteps = 100
	// SubjectField holds an entry's subject, which is otherwise its stream's name.
	SubjectField = "_subject"
)

// Policy is a group's rules for retries, dead letters and ordering. A group with the zero
// Policy behaves as in Redis. A field that is zero or empty has no effect.
type Policy struct {
	// AckWait is how long a consumer may hold an entry without acknowledging it. The delivery
	// then fails, as with Nack, and the entry goes to another consumer if one is available.
	AckWait int64
	// Backoff is the wait after an entry's first failure, its second, and so on.
	// The last serves for all later ones.
	Backoff []int64
	// MaxDeliveries gives up an entry that fails after that many deliveries.
	MaxDeliveries int64
	// DeadLetter is the stream to which entries that are given up are appended, with
	// their Origin. Without one they leave the pending list and stay in their stream.
	DeadLetter string
	// OrderBy names a field, or is SubjectField. Entries with the same value in that field are
	// delivered one at a time, in stream order. An entry without the field does not wait for
	// any other.
	OrderBy string
	// MaxPending stops new entries while that many are pending and still in the stream.
	MaxPending int64
	// ConsumerExpiry removes a consumer that has not been seen for that long, and makes its
	// entries due.
	ConsumerExpiry int64
	// BackoffLast applies the backoff after the last delivery too. An entry that exceeds
	// AckWait on that delivery is given up only when the backoff ends.
	BackoffLast bool
}

// policy is a Policy as a group stores it. It is never modified once a group has it.
type policy struct {
	Policy
	configured bool // it came from Configure, and is removed when the configuration drops it
}

// noPolicy is the one zero policy.
var noPolicy = new(policy)

func (p *Policy) isZero() bool {
	return p.AckWait|p.MaxDeliveries|p.MaxPending|p.ConsumerExpiry == 0 && len(p.Backoff)+len(p.DeadLetter)+len(p.OrderBy) == 0
}

func (p *Policy) equal(other *Policy) bool {
	return bytes.Equal((&policy{Policy: *p}).appendTo(nil), (&policy{Policy: *other}).appendTo(nil))
}

// outOfDeliveries reports whether an entry with that many deliveries has reached
// MaxDeliveries.
func (p *Policy) outOfDeliveries(deliveries int64) bool {
	return p.MaxDeliveries > 0 && deliveries >= p.MaxDeliveries
}

// backoff returns the wait after that many deliveries.
func (p *Policy) backoff(deliveries int64) int64 {
	if deliveries < 1 || len(p.Backoff) == 0 {
		return 0
	}
	return p.Backoff[min(deliveries, int64(len(p.Backoff)))-1]
}

func checkWait(name string, ms int64) error {
	if ms < 0 {
		return refusal{ErrInvalid, name + " cannot be negative"}
	} else if ms > MaxWait {
		return refusal{ErrInvalid, name + " may be at most 3650 days"}
	}
	return nil
}

func (p *Policy) check() error {
	switch {
	case p.MaxDeliveries < 0 || p.MaxPending < 0:
		return refusal{ErrInvalid, "max_deliveries and max_pending cannot be negative"}
	case len(p.Backoff) > MaxBackoffSteps:
		return refusal{ErrInvalid, fmt.Sprintf("backoff may have %d steps, and has %d", MaxBackoffSteps, len(p.Backoff))}
	}
	errs := []error{
		checkWait("ack_wait", p.AckWait), checkWait("consumer_expiry", p.ConsumerExpiry),
		checkName("dead-letter stream", len(p.DeadLetter)), checkName("field", len(p.OrderBy)),
	}
	for _, wait := range p.Backoff {
		errs = append(errs, checkWait("backoff", wait))
	}
	return cmp.Or(errs...)
}

// Policy returns a group's policy.
func (tx *Tx) Policy(stream, group string) (Policy, error) {
	g, err := tx.findGroup(stream, group)
	if err != nil {
		return Policy{}, err
	}
	p := g.policy.Policy
	p.Backoff = slices.Clone(p.Backoff)
	return p, nil
}

// SetPolicy durably replaces a group's policy, until Configure gives it another. The policy
// also applies to entries that are already pending. SetPolicy returns ErrInvalid for an
// invalid policy, such as one that forms a loop of dead-letter streams.
func (tx *Tx) SetPolicy(stream, group string, p Policy) error {
	g, err := tx.findGroup(stream, group)
	if err == nil {
		err = cmp.Or(p.check(), tx.checkDeadLetter(stream, p.DeadLetter))
	}
	if err == nil {
		tx.setPolicy(g, &policy{Policy: p})
		tx.noteConfiguredPolicy(g)
	}
	return err
}

func (tx *Tx) setPolicy(g *group, p *policy) {
	if encoded := p.appendTo(nil); !bytes.Equal(encoded, g.policy.appendTo(nil)) {
		tx.emit(wire.AppendBytes(tx.inGroup(g).start(setPolicy), encoded))
	}
}

// appendTo appends nothing for a zero policy, and otherwise:
//
//	| 1 if configured | ack wait | max deliveries | max pending | consumer expiry | dead letter: bytes | order by: bytes | steps | backoff ... | 1 if BackoffLast, else nothing |
func (p *policy) appendTo(dst []byte) []byte {
	if p.isZero() {
		return dst
	}
	dst = wire.AppendNumbers(dst, wire.Flag(p.configured), uint64(p.AckWait), uint64(p.MaxDeliveries), uint64(p.MaxPending), uint64(p.ConsumerExpiry))
	dst = wire.AppendBytes(wire.AppendBytes(dst, p.DeadLetter), p.OrderBy)
	dst = wire.AppendNumbers(dst, uint64(len(p.Backoff)))
	for _, wait := range p.Backoff {
		dst = wire.AppendNumbers(dst, uint64(wait))
	}
	if p.BackoffLast {
		dst = append(dst, 1)
	}
	return dst
}

// readPolicy decodes a policy from the rest of r.
func readPolicy(r *wire.Reader) *policy {
	if len(r.Rest) == 0 {
		return noPolicy
	}
	p := &policy{configured: r.Number() == 1}
	p.AckWait, p.MaxDeliveries, p.MaxPending, p.ConsumerExpiry = r.Int(), r.Int(), r.Int(), r.Int()
	p.DeadLetter, p.OrderBy = string(r.Bytes()), string(r.Bytes())
	for n := r.Number(); n > 0 && !r.Bad; n-- {
		p.Backoff = append(p.Backoff, r.Int())
	}
	if p.BackoffLast = len(r.Rest) > 0; p.BackoffLast && r.Number() != 1 || len(r.Rest) > 0 || p.check() != nil {
		r.Fail()
	}
	return p
}
