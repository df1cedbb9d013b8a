package server

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	delayPrefix = "$delayed/"
	// The pause before a message is tried again doubles from firstRetry to lastRetry milliseconds.
	firstRetry = 1000
	lastRetry  = 60_000
)

// delayed is a message that waits in the hidden stream mqtt/messages. That is the place for a delayed message that
// no stream captures or that is to be retained, and for a will that could not be stored.
type delayed struct {
	slot       core.Slot
	at         int64
	retainOnly int   // 1 if a stream has the message as a delayed entry
	pause      int64 // before the latest try
}

// prepareDelayed is prepare for the topic "$delayed/<seconds>/<topic>".
func (p *publication) prepareDelayed() {
	number, topic, _ := strings.Cut(strings.TrimPrefix(p.Topic, delayPrefix), "/")
	seconds, err := strconv.ParseUint(number, 10, 32)
	if err != nil || 1000*seconds > core.MaxWait || topic == "" || strings.HasPrefix(topic, delayPrefix) {
		p.refusal = &packet.Error{Code: packet.TopicNameInvalid, Text: `expected "$delayed/<seconds>/<topic>", with whole seconds up to 3650 days`}
		return
	}
	m := p.message
	m.Topic, p.delay = topic, 1000*int64(seconds)
	if m.expiresAt != 0 {
		m.expiresAt += p.delay
	}
	p.delayed = newPublication(m, "")
	p.refusal = p.delayed.refusal
}

// delay stores a message that is to be published after wait milliseconds. Rights are checked now, and not again.
func (st *shardState) delay(tx *broker.Tx, p *publication, wait int64) error {
	if err := p.check(tx); err != nil {
		return err
	}
	stream, captured := tx.Capturer(p.out.Subject)
	if captured && !p.Retain {
		return delayEntry(tx, stream, p, wait)
	}
	m, d := &p.message, &delayed{at: tx.Now() + wait}
	err := cmp.Or(tx.DiskRoom(), storable(tx, m), admit(tx, len(m.Topic)), st.admitRetained(tx, m))
	if err == nil && captured {
		d.retainOnly, err = 1, delayEntry(tx, stream, p, wait)
	}
	if err != nil {
		return err
	}
	return st.keepDelayed(tx, d, m)
}

// delayEntry adds a delayed entry to the stream that captures a message. The caller has checked the right to publish.
// It acts for the broker, because a publisher needs no right to the stream.
func delayEntry(tx *broker.Tx, stream string, p *publication, wait int64) error {
	fields, err := p.out.Fields()
	if err == nil {
		tx.As(nil, func() { _, err = tx.Delay(stream, fields, core.DelayOptions{Delay: wait}) })
	}
	return err
}

func (st *shardState) keepDelayed(tx *broker.Tx, d *delayed, m *message) (err error) {
	if d.slot, err = keepMessage(tx, m); err == nil {
		d.save(tx)
		st.scheduleDelayed(tx, d)
	}
	return err
}

func (d *delayed) key() string { return delayedPrefix + strconv.FormatUint(d.slot.Ordinal, 10) }

func (d *delayed) save(tx *broker.Tx) {
	putState(tx, d.key(), fmt.Sprint(d.slot.Size, d.at, d.retainOnly))
}

// scheduleDelayed publishes a message at its time. It tries again for as long as it cannot read or publish it.
func (st *shardState) scheduleDelayed(tx *broker.Tx, d *delayed) {
	schedule(tx, d.at, func(tx *broker.Tx) {
		m, err := fetchMessage(tx, d.slot)
		if err = cmp.Or(err, tx.DiskRoom()); err == nil {
			tx.DeleteState(d.key()) // before the message is routed, so that subscribers wait for this change too
			if err = st.publishDelayed(tx, d, m); err == nil {
				tx.Hidden(messagesStream).Remove(d.slot)
				return
			}
			d.save(tx)
		}
		countPostponement(tx, err)
		d.pause = min(max(2*d.pause, firstRetry), lastRetry)
		d.at = tx.Now() + d.pause
		st.scheduleDelayed(tx, d)
	})
}

func countPostponement(tx *broker.Tx, cause error) {
	tx.Lost(countPostponed, "delayed MQTT messages or wills are kept until they can be published", "cause", cause)
}

// publishDelayed returns an error if the message must be kept. m is nil if a repair has removed it.
func (st *shardState) publishDelayed(tx *broker.Tx, d *delayed, m *message) error {
	if m == nil {
		return nil
	} else if d.retainOnly != 0 {
		return st.retain(tx, m)
	}
	p := newPublication(*m, "")
	switch err := st.publishAccepted(tx, p); {
	case errors.Is(err, broker.ErrDenied):
		countRefusal(tx, p, err)
	case err != nil && m.expired(tx.Now()):
		countExpiry(tx, "")
	default:
		return err
	}
	return nil
}
