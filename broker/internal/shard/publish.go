package shard

import (
	"fmt"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/pubsub"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/slab"
)

// Subscription is a live subscriber. It receives what is published while it lasts, and nothing is stored for it.
type Subscription struct {
	entry   *pubsub.Entry[*Subscription, *access.User] // nil once it has ended
	receive func(pubsub.Offer)
	owner   any    // what its Audience knows of it, or nil
	offered uint64 // the number of its latest offer
	others  int    // the receivers that it stands for, less one
}

// Subscriptions is a table of live subscribers.
type Subscriptions = pubsub.Table[*Subscription, *access.User]

// SubscribeOptions says which subjects a live subscriber wants.
type SubscribeOptions = pubsub.SubscribeOptions[*access.User]

// Subscribe calls receive for each message on the subjects, at the end of the step that published the message.
// receive must not block or start a Tx, and must copy the payload to keep it. If tx acts for a user, that is opts.User.
// The error for a bad filter matches core.ErrInvalid.
func (tx *Tx) Subscribe(opts SubscribeOptions, receive func(pubsub.Offer)) (_ *Subscription, err error) {
	if user := tx.User(); user != nil {
		if err := user.MaySubscribe(opts); err != nil {
			return nil, err
		}
		opts.User = user
	}
	sub := &Subscription{receive: receive}
	if sub.entry, err = tx.s.offers.live.Add(opts, sub); err != nil {
		return nil, err
	}
	return sub, nil
}

// Unsubscribe ends a Subscription. It receives nothing more, not even from this step.
func (tx *Tx) Unsubscribe(sub *Subscription) {
	if sub.entry != nil {
		tx.s.offers.live.Remove(sub.entry)
		sub.entry = nil
	}
}

// SetReceivers makes a Subscription count as n in Published.Receivers. It is for one that an adapter holds for
// several of its clients.
func (tx *Tx) SetReceivers(sub *Subscription, n int) { sub.others = n - 1 }

// Published is what became of a message.
type Published struct {
	// Stream and ID say where the message was stored. ID is zero if no stream captures it.
	Stream string
	ID     core.ID
	// Receivers is the number of live subscriptions that get the message.
	Receivers int
}

// PublishOptions varies PublishNow.
type PublishOptions struct {
	// Note goes to live subscribers in the Offer, and is not stored. With it, an adapter can tell its own
	// subscribers things that a Message has no place for.
	Note any
	// Producer and Key are as in core.AppendOptions. A repeated message goes to nobody.
	Producer, Key []byte
	// DropUnwanted is as in core.AppendOptions.
	DropUnwanted bool
	// Lifetime is as in core.AppendOptions. The adapter must check that the stream allows it. RollupAll also needs
	// Manage, because it reaches subjects that the user may not publish on.
	core.Lifetime
	// Kept says that the adapter keeps the message itself. The diagnosis then does not report that nobody received it.
	Kept bool
}

// Publish stores a message in the stream that captures its subject, if there is one, and offers it to live
// subscribers. It needs the right to publish on the subject. A message that is refused goes to nobody. The payload
// must not change until the step ends.
func (tx *Tx) Publish(m pubsub.Message) (Published, error) { return tx.publish(m, PublishOptions{}) }

// PublishNow is Publish for a caller that must know what subscribers did with the message. They have received it
// when PublishNow returns, unless the caller is itself receiving a message.
func (tx *Tx) PublishNow(m pubsub.Message, opts PublishOptions) (Published, error) {
	p, err := tx.publish(m, opts)
	tx.s.offers.send(tx)
	return p, err
}

// CheckPublish returns the error with which Publish would refuse a message: for a missing right, or for the
// message's size or form. It changes nothing. It does not check for room, which may be there by the time of Publish.
func (tx *Tx) CheckPublish(m pubsub.Message) error {
	if err := tx.checkSubject(m.Subject); err != nil {
		return err
	}
	if _, captured := tx.Capturer(m.Subject); !captured {
		return nil
	}
	defer tx.encoder.Reset()
	fields, err := tx.encoder.Fields(m)
	if err != nil {
		return err
	}
	return tx.s.engine.CheckEntry(fields)
}

func (tx *Tx) checkSubject(subject string) error {
	if err := tx.User().MayPublish(subject); err != nil {
		return err
	} else if len(subject) > core.MaxNameSize {
		return fmt.Errorf("%w: a subject may have %d bytes", core.ErrTooLarge, core.MaxNameSize)
	}
	return nil
}

func (tx *Tx) publish(m pubsub.Message, opts PublishOptions) (p Published, err error) {
	if err := tx.checkSubject(m.Subject); err != nil {
		return p, err
	}
	o := &tx.s.offers
	var captured bool
	if p.Stream, captured = tx.Capturer(m.Subject); captured {
		p.ID, err = tx.store(p.Stream, m, opts) // the engine calls addEntry
	} else if err = tx.s.keepers.admit(tx, m.Subject, opts.Note); err == nil {
		if o.add(pubsub.Offer{Message: m}, true) == nil {
			if !opts.Kept {
				tx.s.unheard.Add(tx.Now(), m.Subject)
			}
			return p, nil
		}
		o.unstored = true
		tx.Isolate() // otherwise the offer could go out at the end of somebody else's step
	}
	if err != nil {
		return Published{}, err
	}
	// If the message has receivers, its offer is the last in the queue, and still lacks the Note.
	if n := len(o.queue); n > 0 && o.queue[n-1].Stream == p.Stream && o.queue[n-1].ID == p.ID {
		last := &o.queue[n-1]
		last.Note = opts.Note
		for _, sub := range o.receivers[last.from:last.to] {
			p.Receivers += 1 + sub.others
		}
	}
	return p, nil
}

func (tx *Tx) store(stream string, m pubsub.Message, opts PublishOptions) (core.ID, error) {
	if opts.Rollup == core.RollupAll {
		if err := tx.May(access.Manage, stream); err != nil {
			return core.ID{}, err
		}
	}
	defer tx.encoder.Reset()
	fields, err := tx.encoder.Fields(m)
	if err != nil {
		return core.ID{}, err
	}
	return tx.Tx.Append(stream, fields, core.AppendOptions{Producer: opts.Producer, Key: opts.Key, DropUnwanted: opts.DropUnwanted, Lifetime: opts.Lifetime})
}

// offers has what the current step has published, until the step ends. It is guarded by Shard.mu.
type offers struct {
	live      *Subscriptions
	queue     []queuedOffer
	receivers []*Subscription
	audiences []audience // those that the offer being sent has reached
	sent      uint64     // how many offers have been sent
	reached   int        // the receivers of the latest
	sending   bool
	unstored  bool // queue has a message that no stream has stored

	relay relay
	names slab.Strings
	next  pubsub.Offer    // scratch
	found []*Subscription // scratch
}

type queuedOffer struct {
	pubsub.Offer
	from, to int // its part of offers.receivers
}

// add queues an offer and returns it, or returns nil if it has no receivers.
func (o *offers) add(offer pubsub.Offer, addressed bool) *queuedOffer {
	if o.live.Empty() {
		return nil
	}
	from := len(o.receivers)
	o.next = offer
	o.receivers = o.live.AppendReceivers(o.receivers, &o.next, addressed)
	o.next = pubsub.Offer{}
	if len(o.receivers) == from {
		return nil
	}
	o.queue = append(o.queue, queuedOffer{offer, from, len(o.receivers)})
	return &o.queue[len(o.queue)-1]
}

// addEntry offers an entry that has just been appended.
func (o *offers) addEntry(e *core.Engine, stream string, entry core.Entry) {
	if o.relay.addEntry(e, stream, entry); o.live.Empty() {
		return
	}
	subject := stream
	given, addressed := entry.Field(core.SubjectField)
	if _, _, dead := entry.DeadLetter(); dead {
		addressed = false // the subscribers of its own subject have already had it
	} else if addressed {
		subject = o.names.Of(given)
	}
	if len(subject) > core.MaxNameSize {
		return
	}
	offer := pubsub.Offer{Message: pubsub.Message{Subject: subject}, Stream: stream, ID: entry.ID, Unaddressed: !addressed}
	if queued := o.add(offer, addressed || e.Capturing(stream)); queued != nil {
		queued.Message = pubsub.MessageOf(stream, entry)
		queued.Subject = subject
	}
}

// send gives the queued offers to their receivers, which may publish more.
func (o *offers) send(tx *Tx) {
	if len(o.queue) == 0 || o.sending {
		return
	}
	o.sending = true
	tx.Isolate() // nobody else may publish meanwhile
	tx.As(nil, func() {
		for i := 0; i < len(o.queue); i++ {
			queued := o.queue[i]
			queued.Commit, queued.SameReceivers = tx.Commit(), o.number(o.receivers[queued.from:queued.to])
			for _, sub := range o.receivers[queued.from:queued.to] {
				if sub.entry != nil {
					sub.receive(queued.Offer)
				}
			}
			for _, a := range o.audiences {
				a.deliver(tx, queued.Offer)
			}
			o.audiences = o.audiences[:0]
		}
	})
	o.sending, o.unstored = false, false
	clear(o.queue)
	clear(o.receivers)
	o.queue, o.receivers = o.queue[:0], o.receivers[:0]
}

// number counts an offer, and reports whether the previous one had the same receivers.
func (o *offers) number(receivers []*Subscription) (same bool) {
	same, o.reached = len(receivers) == o.reached, len(receivers)
	for _, sub := range receivers {
		same, sub.offered = same && sub.offered == o.sent, o.sent+1
	}
	o.sent++
	return same
}

// Offered returns how many messages have gone to live subscribers since the shard started.
func Offered(tx *Tx) uint64 { return tx.s.offers.sent }
