// Package pubsub has messages, and the table of live subscriptions to their subjects. A live subscription
// receives what is published while it lasts, and nothing is stored for it.
// It may import core and broker/internal/commit.
package pubsub

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/weirmq/weir/broker/internal/commit"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

// SubscribeOptions says which subjects a live subscriber wants. The first of Match, Filter and Subject that
// is set applies.
type SubscribeOptions[U Recipient] struct {
	// Subject is one subject, and may be any bytes. Wildcards in it are plain text.
	Subject string
	// Filter is a dotted name in which * stands for one token and > for the rest.
	Filter string
	// Match is asked about every message, so prefer the other two.
	Match func(subject string) bool
	// AddressedOnly leaves out entries that have no subject of their own: those without a "_subject" field,
	// in a stream that captures no subjects.
	AddressedOnly bool
	// Private puts Subject in a separate name space, which only Tx.PublishPrivate reaches. Filter and Match must be unset.
	Private bool
	// User, if not nil, leaves out the messages that this user may not receive.
	User U
}

// Recipient decides what a subscription may receive. It is always a *broker.User, whose package imports this one.
type Recipient interface{ HearsOffer(*Offer) bool }

// Offer is a message on its way to a live subscriber.
type Offer struct {
	Message
	// Stream and ID say where the message is stored. ID is zero if it is not stored.
	Stream string
	ID     core.ID
	// Unaddressed marks an entry without a "_subject" field. Its Subject is the name of its stream.
	Unaddressed bool
	// SameReceivers says that the previous Offer went to exactly the same subscriptions.
	SameReceivers bool
	// Private says that the message is only for subscriptions with SubscribeOptions.Private.
	Private bool
	// Commit must have passed before a client sees the message.
	Commit commit.Index
	// Note is what the publisher gave PublishNow, or nil.
	Note any
}

// Table finds the subscriptions to a subject. Each has a value of type T. The zero value is an empty Table,
// and it is safe for concurrent use.
type Table[T any, U Recipient] struct {
	count atomic.Int64

	mu       sync.Mutex // guards the fields below
	byFilter subject.Trie[*Entry[T, U]]
	private  subject.Trie[*Entry[T, U]]
	matchers []*Entry[T, U] // the subscriptions with a Match function
	found    []*Entry[T, U] // scratch
}

// Entry is one subscription in a Table.
type Entry[T any, U Recipient] struct {
	opts  SubscribeOptions[U]
	value T
	index int // in Table.matchers
}

// Empty reports whether there are no subscriptions.
func (t *Table[T, U]) Empty() bool { return t.count.Load() == 0 }

// Add adds a subscription. The error for a bad filter matches core.ErrInvalid.
func (t *Table[T, U]) Add(opts SubscribeOptions[U], value T) (*Entry[T, U], error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := &Entry[T, U]{opts, value, len(t.matchers)}
	switch {
	case opts.Private:
		t.private.AddLiteral(opts.Subject, e)
	case opts.Match != nil:
		t.matchers = append(t.matchers, e)
	case opts.Filter != "":
		if err := subject.CheckFilter(opts.Filter); err != nil {
			return nil, fmt.Errorf("%w: %w", core.ErrInvalid, err)
		}
		t.byFilter.Add(opts.Filter, e)
	default:
		t.byFilter.AddLiteral(opts.Subject, e)
	}
	t.count.Add(1)
	return e, nil
}

// Remove removes a subscription that is in the Table.
func (t *Table[T, U]) Remove(e *Entry[T, U]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count.Add(-1)
	switch {
	case e.opts.Private:
		t.private.RemoveLiteral(e.opts.Subject, e)
	case e.opts.Match != nil:
		last := len(t.matchers) - 1
		t.matchers[last].index = e.index
		t.matchers[e.index], t.matchers[last] = t.matchers[last], nil
		t.matchers = t.matchers[:last]
	case e.opts.Filter != "":
		t.byFilter.Remove(e.opts.Filter, e)
	default:
		t.byFilter.RemoveLiteral(e.opts.Subject, e)
	}
}

// AppendReceivers appends the values of the subscriptions that receive an offer. Unless addressed is set,
// it leaves out those with AddressedOnly.
func (t *Table[T, U]) AppendReceivers(values []T, o *Offer, addressed bool) []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	names, matchers := &t.byFilter, t.matchers
	if o.Private {
		names, matchers = &t.private, nil
	}
	t.found = names.AppendMatches(t.found[:0], o.Subject)
	for _, list := range [][]*Entry[T, U]{t.found, matchers} {
		for _, e := range list {
			wanted := (addressed || !e.opts.AddressedOnly) && (e.opts.Match == nil || e.opts.Match(o.Subject))
			if wanted && e.opts.User.HearsOffer(o) {
				values = append(values, e.value)
			}
		}
	}
	clear(t.found)
	return values
}

// AppendMatches appends the values of the subscriptions whose Subject or Filter matches, whatever their users
// may receive.
func (t *Table[T, U]) AppendMatches(values []T, subject string) []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.found = t.byFilter.AppendMatches(t.found[:0], subject)
	for _, e := range t.found {
		values = append(values, e.value)
	}
	clear(t.found)
	return values
}
