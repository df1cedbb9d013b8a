package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// loader holds what must wait until all keys have been read.
type loader struct {
	srv    *Server
	delays []*delayed
	spans  []loadedSpan
	leases []*lease
	old    migration
}

type loadedSpan struct {
	*span
	session *session
	filter  string // of its subscription, if it is open
}

func (srv *Server) load(tx *broker.Tx) error {
	tx.Isolate()
	dropStaleSlots(tx)
	ld := loader{srv: srv, old: migration{map[*session]uint64{}, map[core.Slot][]oldReference{}, map[*session]bool{}}}
	for key, value := range tx.States("mqtt/") {
		if err := ld.loadKey(key, value); err != nil {
			return fmt.Errorf("the MQTT state %.200q cannot be read by this version: %w", key, err)
		}
	}
	slices.SortFunc(ld.delays, func(a, b *delayed) int { return cmp.Compare(a.slot.Ordinal, b.slot.Ordinal) })
	for _, d := range ld.delays {
		srv.planDelayed(d)
	}
	ld.placeLeases(tx)
	// All subscriptions are in place before the first will goes out.
	for _, s := range srv.sessions {
		s.user = srv.b.User(s.User)
		for _, sub := range s.subscriptions {
			if srv.link(tx, sub); sub.share != nil && sub.QoS > 0 {
				t, _ := targetOf(tx, sub.group, sub.filter) // it has none if it now touches several streams
				sub.share.aim(sub, t)
			}
			if sub.Owed != 0 {
				all := srv.retained.match(sub.filter, new(0))
				s.owed = append(s.owed, debt{sub, slices.DeleteFunc(all, func(r *retained) bool { return r.slot.Ordinal < sub.Owed })})
			}
		}
	}
	ld.placeSpans(tx)
	if err := ld.old.run(tx, srv); err != nil {
		return err
	}
	srv.releaseUnused(tx)
	for _, id := range slices.Sorted(maps.Keys(srv.sessions)) {
		srv.sessions[id].left(tx)
		tx.Step()
	}
	return nil
}

// dropStaleSlots removes the keys that name slots which mqtt/messages has yet to give out,
// as they do after a repair that lost the making of that stream.
func dropStaleSlots(tx *broker.Tx) {
	var stale []string
	next := tx.Hidden(messagesStream).Info().Next
	for key, slot := range tx.States("mqtt/") {
		if ordinal, ok := strings.CutPrefix(key, delayedPrefix); ok {
			slot = ordinal
		} else if !strings.HasPrefix(key, retainedPrefix) && !strings.Contains(key, "\x00"+string(oldTagBody)) {
			continue
		}
		number, _, _ := strings.Cut(slot, " ")
		if ordinal, _ := strconv.ParseUint(number, 10, 64); ordinal >= next {
			stale = append(stale, key)
		}
	}
	for _, key := range stale {
		tx.DeleteState(key)
	}
}

var errUnknownKey = errors.New("the key is unknown")

func (ld *loader) loadKey(key, value string) (err error) {
	srv := ld.srv
	var number uint64
	if rest, ok := strings.CutPrefix(key, sessionPrefix); ok {
		err = ld.loadPart(rest, value)
	} else if topic, ok := strings.CutPrefix(key, retainedPrefix); ok {
		r := &retained{topic: topic}
		_, err = fmt.Sscan(value, &r.slot.Ordinal, &r.slot.Size, &r.expiresAt)
		srv.addRetained(r)
	} else if ordinal, ok := strings.CutPrefix(key, delayedPrefix); ok {
		d := new(delayed)
		_, err = fmt.Sscan(ordinal+" "+value, &d.slot.Ordinal, &d.slot.Size, &d.at, &d.retainOnly)
		ld.delays = append(ld.delays, d)
	} else if digits, ok := strings.CutPrefix(key, queuePrefix); ok {
		if _, err = splitNumbers(digits, &number); err == nil {
			q := srv.queueNumbered(number)
			q.name, err = splitNumbers(value, &q.referenced, &q.total)
		}
	} else if name, ok := strings.CutPrefix(key, sharePrefixKey); ok {
		var leftAt uint64
		_, err = splitNumbers(value, &number, &leftAt)
		sh := srv.shareNamed(name)
		sh.queue, sh.leftAt = srv.queueNumbered(number), int64(leftAt)
		sh.queue.share = sh
	} else if key == serialKey {
		_, err = splitNumbers(value, &number)
		srv.serial = max(srv.serial, number)
	} else {
		err = errUnknownKey
	}
	return err
}

func (ld *loader) loadPart(key, value string) (err error) {
	srv := ld.srv
	id, part, _ := strings.Cut(key, "\x00")
	if part == "" {
		return errUnknownKey
	}
	s := srv.sessions[id]
	if s == nil {
		s = srv.newSession(id)
		s.durable, s.recorded = true, true
	}
	tag, rest := part[0], part[1:]
	number, _ := strconv.ParseUint(rest, 10, 64)
	var queue, packed uint64
	switch tag {
	case tagRecord:
		if err = json.Unmarshal([]byte(value), &s.record); err == nil && s.Will != nil {
			_, err = packet.ParseStored(s.Will)
		}
	case tagSubscription:
		var sub *subscription
		if sub, err = newSubscription(s, rest); err == nil {
			sub.add(1)
			err = json.Unmarshal([]byte(value), &sub.options)
		}
	case tagReceived:
		s.received[uint16(number)] = struct{}{}
	case tagReleased:
		s.released[uint16(number)], err = strconv.ParseUint(value, 10, 64)
		s.releases = max(s.releases, s.released[uint16(number)])
	case tagQueue:
		_, err = splitNumbers(value, &queue)
		s.setOwn(srv.queueNumbered(queue))
	case tagSpan:
		sp := loadedSpan{span: &span{key: sessionPrefix + key}, session: s}
		sp.filter, err = splitNumbers(value, &queue, &sp.next, &sp.end, &sp.before, &sp.through, &packed)
		sp.queue, sp.options = srv.queueNumbered(queue), unpackOptions(packed)
		ld.spans = append(ld.spans, sp)
	case tagLease:
		l := &lease{session: s, id: uint16(number), recorded: true}
		_, err = splitNumbers(value, &queue, &l.slot.Ordinal, &l.bytes, &l.order, &packed)
		l.queue, l.options = srv.queueNumbered(queue), unpackOptions(packed)
		ld.leases = append(ld.leases, l)
	case oldTagSent, oldTagBody:
		err = ld.old.loadPart(s, tag, number, value)
	default:
		err = errUnknownKey
	}
	return err
}

// placeLeases also finds where each session's own queue has yet to be sent. It drops the
// leases that a repair has left without entries.
func (ld *loader) placeLeases(tx *broker.Tx) {
	slices.SortFunc(ld.leases, func(a, b *lease) int { return cmp.Compare(a.slot.Ordinal, b.slot.Ordinal) })
	for _, l := range ld.leases {
		s, stream, ordinal := l.session, l.queue.stream(tx), l.slot.Ordinal
		if stream.Count(ordinal, ordinal+1) == 0 {
			tx.DeleteState(s.numberKey(tagLease, uint64(l.id)))
			continue
		}
		s.addLease(l)
		if s.lastOrder = max(s.lastOrder, l.order); l.queue.share != nil {
			l.queue.share.leases[ordinal] = l
		} else if !l.pinned() && stream.Seek(s.own.next) == ordinal {
			s.own.next = ordinal + 1
		}
	}
}

// placeSpans also mends the spans that a repair has left without entries or a subscription.
func (ld *loader) placeSpans(tx *broker.Tx) {
	for _, sp := range ld.spans {
		q, sub := sp.queue, sp.session.subscriptions[sp.filter]
		next := q.stream(tx).Info().Next
		sp.next, sp.end = q.stream(tx).Seek(sp.next), min(sp.end, next)
		if sp.session.addSpan(sp.span); sp.end != 0 {
			continue
		} else if sub == nil || sub.feed == nil || sub.span != nil || cmp.Or(sub.feed.queue, q) != q {
			sp.end, sp.through = next, q.total
		} else {
			sp.sub, sub.span, sub.feed.queue, q.feed = sub, sp.span, q, sub.feed
		}
	}
	for _, sp := range ld.spans {
		sp.session.saveSpan(tx, sp.span)
	}
}

// releaseUnused frees what sessions that were not durable had on disk, and goes on with
// any collection that was under way.
func (srv *Server) releaseUnused(tx *broker.Tx) {
	for _, sh := range srv.shares {
		if len(sh.members) == 0 {
			sh.deserted(tx)
		}
	}
	own := map[*queue]bool{}
	for _, s := range srv.sessions {
		if s.rewind(); s.own != nil {
			own[s.own.queue] = true
		}
	}
	for _, q := range srv.queues {
		if q.share == nil && !own[q] {
			q.released(tx)
		}
	}
}
