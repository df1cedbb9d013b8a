package broker

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/slab"
	"github.com/weirmq/weir/internal/subject"
)

// SubscribeOptions says which subjects a live subscriber wants: those that
// Match accepts if it is set, else those that fit Filter if that is not empty,
// else exactly Subject.
type SubscribeOptions struct {
	// Subject may be any bytes. Wildcards in it are plain text.
	Subject string
	// Filter is a dotted name in which * stands for one token and > for the rest.
	Filter string
	// Match is asked about every message, so prefer the other two.
	Match func(subject string) bool
	// AddressedOnly leaves out an entry that has no "_subject" field and whose
	// stream captures no subjects, where a stream's name need not mean a subject.
	AddressedOnly bool
	// User, if not nil, leaves out what that user may not hear.
	User *User
}

// Offer is a message on its way to a live subscriber.
type Offer struct {
	Message
	// Stream and ID say where it is stored. ID is zero if it is not.
	Stream string
	ID     core.ID
	// Unaddressed says that it is an entry whose Subject is only its stream's name.
	Unaddressed bool
	// Commit must pass before a client sees the message.
	Commit Commit
	// Note is what its publisher gave PublishNow, or nil.
	Note any
}

// Subscription is a live subscriber. It gets what is published while it lasts,
// and nothing is kept for it.
type Subscription struct {
	opts    SubscribeOptions
	receive func(Offer) // nil once it has ended
	owner   any         // what an Audience knows of it
	place   int         // in subjects.matchers
}

// subjects is guarded by Broker.mu.
type subjects struct {
	live     subject.Trie[*Subscription]
	matchers []*Subscription
	keepers  []Keeper
	backlogs map[int]recentBacklogs // by the argument of Tx.Backlogs
	names    slab.Strings

	// What this step has published: each offer, and where its subscribers end.
	offers      []Offer
	ends        []int
	subscribers []*Subscription
	found       []*Subscription // scratch
	offering    bool
	audiences   []audience // that the offer in hand has reached
}

// Subscribe calls receive for each message on the subjects, at the end of the
// step that published it. receive must not block or enter the broker, and must
// copy the payload to keep it. A bad filter is a core.ErrInvalid.
func (tx *Tx) Subscribe(opts SubscribeOptions, receive func(Offer)) (*Subscription, error) {
	s, sub := &tx.b.subjects, &Subscription{opts: opts, receive: receive, place: len(tx.b.subjects.matchers)}
	switch {
	case opts.Match != nil:
		s.matchers = append(s.matchers, sub)
	case opts.Filter != "":
		if err := subject.CheckFilter(opts.Filter); err != nil {
			return nil, fmt.Errorf("%w: %w", core.ErrInvalid, err)
		}
		s.live.Add(opts.Filter, sub)
	default:
		s.live.AddLiteral(opts.Subject, sub)
	}
	return sub, nil
}

// Unsubscribe ends a Subscription. It gets nothing more, even from this step.
func (tx *Tx) Unsubscribe(sub *Subscription) {
	s := &tx.b.subjects
	if sub.receive == nil {
		return
	}
	sub.receive = nil
	switch {
	case sub.opts.Match != nil:
		last := len(s.matchers) - 1
		s.matchers[last].place = sub.place
		s.matchers[sub.place], s.matchers[last] = s.matchers[last], nil
		s.matchers = s.matchers[:last]
	case sub.opts.Filter != "":
		s.live.Remove(sub.opts.Filter, sub)
	default:
		s.live.RemoveLiteral(sub.opts.Subject, sub)
	}
}

// Published is what became of a message.
type Published struct {
	// Stream and ID say where it was stored. ID is zero if no stream captures it.
	Stream string
	ID     core.ID
	// Receivers is the number of live subscriptions that get it.
	Receivers int
}

// Publish stores a message in the stream that captures its subject, if one
// does, and offers it to live subscribers. One that is refused goes to nobody.
// Its payload must stay as it is until the step ends.
func (tx *Tx) Publish(m Message) (Published, error) { return tx.publish(m, PublishOptions{}) }

// PublishOptions varies PublishNow.
type PublishOptions struct {
	// Note goes to live subscribers in the Offer, and is not stored. It lets an adapter
	// tell its own subscribers what a Message cannot.
	Note any
	// Producer and Key are as in core.AppendOptions. A repeat goes to nobody.
	Producer, Key []byte
	// DropUnwanted is as in core.AppendOptions.
	DropUnwanted bool
}

// PublishNow is Publish for a caller that must know what subscribers made of the
// message. They have had it when it returns, unless one of them is the caller.
func (tx *Tx) PublishNow(m Message, opts PublishOptions) (Published, error) {
	p, err := tx.publish(m, opts)
	tx.b.subjects.offer(tx)
	return p, err
}

func (tx *Tx) publish(m Message, opts PublishOptions) (p Published, _ error) {
	s := &tx.b.subjects
	if len(m.Subject) > core.MaxNameSize {
		return Published{}, fmt.Errorf("%w: a subject may have %d bytes", core.ErrTooLarge, core.MaxNameSize)
	}
	var captured bool
	if p.Stream, captured = tx.Capturer(m.Subject); captured {
		fields, err := tx.layout.of(m)
		if err == nil {
			p.ID, err = tx.Append(p.Stream, fields, core.AppendOptions{Producer: opts.Producer, Key: opts.Key, DropUnwanted: opts.DropUnwanted})
		}
		if tx.layout.reset(); err != nil {
			return Published{}, err
		}
	} else if err := s.admit(tx, m.Subject, opts.Note); err != nil {
		return Published{}, err
	} else if s.match(&Offer{Message: m}, true) {
		tx.Isolate() // the offer must not wait for the end of somebody else's step
		s.offers = append(s.offers, Offer{Message: m})
	} else {
		return p, nil
	}
	if last := len(s.offers) - 1; last >= 0 && s.offers[last].Stream == p.Stream && s.offers[last].ID == p.ID {
		s.offers[last].Note = opts.Note
		if p.Receivers = s.ends[last]; last > 0 {
			p.Receivers -= s.ends[last-1]
		}
	}
	return p, nil
}

// admit asks every Keeper about a message that no stream captures.
func (s *subjects) admit(tx *Tx, subject string, note any) error {
	for _, k := range s.keepers {
		if err := k.Admit(tx, subject, note); err != nil {
			return err
		}
	}
	return nil
}

func (s *subjects) appended(e *core.Engine, stream string, entry core.Entry) {
	if s.live.Empty() && len(s.matchers) == 0 {
		return
	}
	name := stream
	given, addressed := entry.Field(subjectField)
	if _, _, dead := entry.DeadLetter(); dead {
		addressed = false // its own subject's subscribers have had it
	} else if addressed {
		name = s.names.Of(given)
	}
	offer := Offer{Message: Message{Subject: name}, Stream: stream, ID: entry.ID, Unaddressed: !addressed}
	if len(name) <= core.MaxNameSize && s.match(&offer, addressed || e.Capturing(stream)) {
		offer.Message = MessageOf(stream, entry)
		offer.Subject = name
		s.offers = append(s.offers, offer)
	}
}

// match notes the subscribers of the next offer, and reports whether there are any.
func (s *subjects) match(o *Offer, addressed bool) bool {
	before := len(s.subscribers)
	s.subscribers = s.live.AppendMatches(s.subscribers, o.Subject)
	for _, sub := range s.matchers {
		if (addressed || !sub.opts.AddressedOnly) && sub.opts.Match(o.Subject) {
			s.subscribers = append(s.subscribers, sub)
		}
	}
	kept := slices.DeleteFunc(s.subscribers[before:], func(sub *Subscription) bool {
		return !addressed && sub.opts.AddressedOnly || !sub.opts.User.HearsOffer(o)
	})
	if s.subscribers = s.subscribers[:before+len(kept)]; len(kept) == 0 {
		return false
	}
	s.ends = append(s.ends, len(s.subscribers))
	return true
}

// offer hands out what the step has published.
func (s *subjects) offer(tx *Tx) {
	if len(s.offers) == 0 || s.offering {
		return
	}
	s.offering = true
	tx.Isolate() // nobody else may publish meanwhile
	for i, start := 0, 0; i < len(s.offers); i, start = i+1, s.ends[i] {
		offer := s.offers[i]
		offer.Commit = tx.Commit()
		for _, sub := range s.subscribers[start:s.ends[i]] {
			if sub.receive != nil {
				sub.receive(offer)
			}
		}
		for _, a := range s.audiences {
			a.hear(tx, offer)
		}
		s.audiences = s.audiences[:0]
	}
	s.offering = false
	clear(s.offers)
	clear(s.subscribers)
	s.offers, s.ends, s.subscribers = s.offers[:0], s.ends[:0], s.subscribers[:0]
}
