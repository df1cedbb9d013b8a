package server

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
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

// delayed is a message that waits in mqtt/messages, because no stream captures it, it is
// to be retained, or it is a will that could not be stored.
type delayed struct {
	slot       core.Slot
	at         int64
	retainOnly int   // 1 if a stream has it as a delayed entry
	pause      int64 // before the latest try
}

// parseDelay takes "$delayed/<seconds>/<topic>" apart. The delay is in milliseconds.
func parseDelay(given string) (delay int64, topic string, _ error) {
	number, topic, _ := strings.Cut(strings.TrimPrefix(given, delayPrefix), "/")
	seconds, err := strconv.ParseUint(number, 10, 32)
	if err != nil || 1000*seconds > core.MaxWait || topic == "" || strings.HasPrefix(topic, delayPrefix) {
		return 0, "", &packet.Error{Code: packet.TopicNameInvalid, Text: `expected "$delayed/<seconds>/<topic>", with whole seconds up to 3650 days`}
	}
	return 1000 * int64(seconds), topic, checkReserved(topic)
}

func (srv *Server) delay(tx *broker.Tx, given *message) error {
	wait, topic, err := parseDelay(given.Topic)
	if err != nil {
		return err
	}
	m := *given
	if m.Topic = topic; m.expiresAt != 0 {
		m.expiresAt += wait
	}
	if err := srv.checkLater(tx, &m); err != nil {
		return err
	}
	stream, captured := tx.Capturer(mqtttopic.ToSubject(m.Topic))
	if captured && !m.Retain {
		return delayEntry(tx, stream, &m, wait)
	}
	d := &delayed{at: tx.Now() + wait}
	if err = cmp.Or(tx.DiskRoom(), storable(tx, &m), admit(tx, len(m.Topic)), srv.admitRetained(tx, &m)); err == nil && captured {
		d.retainOnly, err = 1, delayEntry(tx, stream, &m, wait)
	}
	if err != nil {
		return err
	}
	return srv.keepDelayed(tx, d, &m)
}

// checkLater returns why a message that is to be published later would be refused then,
// as things stand.
func (srv *Server) checkLater(tx *broker.Tx, m *message) error {
	out := m.forBroker(&srv.names)
	if len(out.Subject) > core.MaxNameSize {
		return fmt.Errorf("%w: a subject may have %d bytes", core.ErrTooLarge, core.MaxNameSize)
	} else if _, captured := tx.Capturer(out.Subject); !captured {
		return checkForged(out)
	}
	fields, err := out.Fields()
	size := 0
	for _, field := range fields {
		size += len(field)
	}
	if most := srv.b.Config().Limits.MaxEntrySize; size > most {
		return fmt.Errorf("%w: the entry would have %d bytes, and max_entry_size is %d", core.ErrTooLarge, size, most)
	}
	return err
}

func (srv *Server) keepDelayed(tx *broker.Tx, d *delayed, m *message) (err error) {
	if d.slot, err = keep(tx, m); err == nil {
		d.save(tx)
		srv.planDelayed(d)
	}
	return err
}

func delayEntry(tx *broker.Tx, stream string, m *message, wait int64) error {
	fields, err := m.forBroker(new(mqtttopic.Mapper)).Fields()
	if err == nil {
		_, err = tx.Delay(stream, fields, core.DelayOptions{Delay: wait})
	}
	return err
}

func (d *delayed) key() string { return delayedPrefix + strconv.FormatUint(d.slot.Ordinal, 10) }

func (d *delayed) save(tx *broker.Tx) { put(tx, d.key(), fmt.Sprint(d.slot.Size, d.at, d.retainOnly)) }

// planDelayed keeps a message for as long as it cannot be read or published.
func (srv *Server) planDelayed(d *delayed) {
	srv.schedule.add(d.at, func(tx *broker.Tx) {
		m, err := fetch(tx, d.slot)
		if err = cmp.Or(err, tx.DiskRoom()); err == nil {
			tx.DeleteState(d.key()) // first, so that subscribers wait for it
			if err = srv.publishDelayed(tx, d, m); err == nil {
				tx.Hidden(messagesStream).Remove(d.slot)
				return
			}
			d.save(tx)
		}
		tx.Lost(countPostponed, "delayed MQTT messages or wills are kept until they can be published", "cause", err)
		d.pause = min(max(2*d.pause, firstRetry), lastRetry)
		d.at = tx.Now() + d.pause
		srv.planDelayed(d)
	})
}

// publishDelayed returns an error if the message must be kept. m is nil if a repair gave it up.
func (srv *Server) publishDelayed(tx *broker.Tx, d *delayed, m *message) error {
	if m == nil {
		return nil
	} else if d.retainOnly != 0 {
		if err := srv.admitTopic(tx, m); err != nil {
			return err
		}
		return srv.retain(tx, m)
	}
	err := srv.publishUnasked(tx, &publication{message: *m})
	if errors.Is(err, broker.ErrDenied) {
		tx.Lost(countRefused, "MQTT messages were refused", "topic", clip(m.Topic), "reason", err)
	} else if err != nil && m.expired(tx.Now()) {
		countExpiry(tx, "")
	} else {
		return err
	}
	return nil
}

// publishUnasked is publish for a message whose client cannot be told of a refusal.
// If its stream is full it waits there as a delayed entry.
func (srv *Server) publishUnasked(tx *broker.Tx, note *publication) error {
	m := &note.message
	_, err := srv.publish(tx, note)
	if stream, ok := tx.Capturer(mqtttopic.ToSubject(m.Topic)); ok && errors.Is(err, core.ErrFull) && !strings.HasPrefix(m.Topic, delayPrefix) {
		if err = delayEntry(tx, stream, m, 0); err == nil && m.Retain {
			srv.retainUnasked(tx, m)
		}
	}
	return err
}
