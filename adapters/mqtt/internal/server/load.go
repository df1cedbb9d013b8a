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

// loader holds the items that can be put in place only once all keys have been read.
type loader struct {
	state  *shardState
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

func (st *shardState) load(tx *broker.Tx, b *broker.Broker) error {
	tx.Isolate()
	dropStaleSlots(tx)
	ld := loader{state: st, old: migration{map[*session]uint64{}, map[core.Slot][]oldReference{}, map[*session]bool{}}}
	for key, value := range tx.States("mqtt/") {
		if err := ld.loadKey(tx, key, value); err != nil {
			return fmt.Errorf("the MQTT state %.200q cannot be read by this version: %w", key, err)
		}
	}
	slices.SortFunc(st.retained.inOrder, byOrdinal)
	slices.SortFunc(ld.delays, func(a, b *delayed) int { return cmp.Compare(a.slot.Ordinal, b.slot.Ordinal) })
	for _, d := range ld.delays {
		st.scheduleDelayed(tx, d)
	}
	ld.placeLeases(tx)
	// All subscriptions are in place before the first will goes out.
	for _, s := range st.sessions {
		s.user = b.User(s.User).WithClientID(s.id)
		for _, sub := range s.subscriptions {
			st.link(tx, sub)
			if sub.share != nil && sub.QoS > 0 {
				t, _ := targetOf(tx.Unchecked(), sub.group, sub.filter) // there is none if the filter now touches several streams
				sub.share.setTarget(sub, t)
			}
			if sub.RetainedFrom != 0 {
				f := &retainedSearch{filter: sub.filter, next: sub.RetainedFrom}
				f.catchUp(&st.retained)
				s.pendingRetained = append(s.pendingRetained, pendingRetained{sub, f})
			}
		}
	}
	ld.placeSpans(tx)
	if err := ld.old.run(tx, st); err != nil {
		return err
	}
	st.releaseUnused(tx)
	for _, id := range slices.Sorted(maps.Keys(st.sessions)) {
		st.sessions[id].disconnected(tx)
		tx.Step()
	}
	return nil
}

// dropStaleSlots removes the keys that refer to slots beyond the end of mqtt/messages.
// A repair leaves such keys if it has lost the creation of that stream.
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

func (ld *loader) loadKey(tx *broker.Tx, key, value string) (err error) {
	st := ld.state
	var number uint64
	if rest, ok := strings.CutPrefix(key, sessionPrefix); ok {
		err = ld.loadPart(rest, value)
	} else if topic, ok := strings.CutPrefix(key, retainedPrefix); ok {
		r := &retained{topic: topic}
		_, err = fmt.Sscan(value, &r.slot.Ordinal, &r.slot.Size, &r.expiresAt)
		st.addRetained(tx, r)
	} else if ordinal, ok := strings.CutPrefix(key, delayedPrefix); ok {
		d := new(delayed)
		_, err = fmt.Sscan(ordinal+" "+value, &d.slot.Ordinal, &d.slot.Size, &d.at, &d.retainOnly)
		ld.delays = append(ld.delays, d)
	} else if digits, ok := strings.CutPrefix(key, queuePrefix); ok {
		if _, err = splitNumbers(digits, &number); err == nil {
			q := st.queueNumbered(number)
			q.name, err = splitNumbers(value, &q.referenced, &q.total)
		}
	} else if name, ok := strings.CutPrefix(key, sharePrefixKey); ok {
		var leftAt uint64
		_, err = splitNumbers(value, &number, &leftAt)
		sh := st.shareNamed(name)
		sh.queue, sh.leftAt = st.queueNumbered(number), int64(leftAt)
		sh.queue.share = sh
	} else if key == serialKey {
		_, err = splitNumbers(value, &number)
		st.serial = max(st.serial, number)
	} else {
		err = errUnknownKey
	}
	return err
}

func (ld *loader) loadPart(key, value string) (err error) {
	st := ld.state
	id, part, _ := strings.Cut(key, "\x00")
	if part == "" {
		return errUnknownKey
	}
	s := st.sessions[id]
	if s == nil {
		s = st.newSession(id)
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
		if sub, err = newSubscription(rest); err == nil {
			s.addSubscription(sub)
			err = json.Unmarshal([]byte(value), &sub.options)
		}
	case tagReceived:
		s.received[uint16(number)] = struct{}{}
	case tagReleased:
		s.released[uint16(number)], err = strconv.ParseUint(value, 10, 64)
		s.lastRelease = max(s.lastRelease, s.released[uint16(number)])
	case tagQueue:
		_, err = splitNumbers(value, &queue)
		s.setOwn(st.queueNumbered(queue))
	case tagSpan:
		sp := loadedSpan{span: &span{key: sessionPrefix + key}, session: s}
		sp.filter, err = splitNumbers(value, &queue, &sp.next, &sp.end, &sp.before, &sp.through, &packed)
		sp.queue, sp.options = st.queueNumbered(queue), unpackOptions(packed)
		ld.spans = append(ld.spans, sp)
	case tagLease:
		l := &lease{session: s, id: uint16(number), recorded: true}
		_, err = splitNumbers(value, &queue, &l.slot.Ordinal, &l.bytes, &l.order, &packed)
		l.queue, l.options = st.queueNumbered(queue), unpackOptions(packed)
		ld.leases = append(ld.leases, l)
	case oldTagSent, oldTagBody:
		err = ld.old.loadPart(s, tag, number, value)
	default:
		err = errUnknownKey
	}
	return err
}

// placeLeases gives the sessions their leases, and finds the first unsent entry of each session's own queue.
// It drops a lease whose entry a repair has removed.
func (ld *loader) placeLeases(tx *broker.Tx) {
	slices.SortFunc(ld.leases, func(a, b *lease) int { return cmp.Compare(a.slot.Ordinal, b.slot.Ordinal) })
	for _, l := range ld.leases {
		s, stream, ordinal := l.session, l.queue.stream(tx), l.slot.Ordinal
		if stream.Count(ordinal, ordinal+1) == 0 {
			tx.DeleteState(s.numberKey(tagLease, uint64(l.id)))
			continue
		}
		s.addLease(l)
		s.lastOrder = max(s.lastOrder, l.order)
		if l.queue.share != nil {
			l.queue.share.leases[ordinal] = l
		} else if !l.pinned() && stream.Seek(s.own.next) == ordinal {
			s.own.next = ordinal + 1
		}
	}
}

// placeSpans gives the sessions their spans. It mends a span whose entries or subscription a repair has removed.
func (ld *loader) placeSpans(tx *broker.Tx) {
	for _, sp := range ld.spans {
		q, sub := sp.queue, sp.session.subscriptions[sp.filter]
		next := q.stream(tx).Info().Next
		sp.next, sp.end = q.stream(tx).Seek(sp.next), min(sp.end, next)
		sp.session.addSpan(sp.span)
		if sp.end != 0 {
			continue
		} else if sub == nil || sub.fanout == nil || sub.span != nil || cmp.Or(sub.fanout.queue, q) != q {
			sp.end, sp.through = next, q.total
		} else {
			sp.sub, sub.span, sub.fanout.queue, q.fanout = sub, sp.span, q, sub.fanout
		}
	}
	for _, sp := range ld.spans {
		sp.session.saveSpan(tx, sp.span)
	}
}

// releaseUnused frees the queues of sessions that were not durable, and resumes the collection of the others.
func (st *shardState) releaseUnused(tx *broker.Tx) {
	for _, sh := range st.shares {
		if len(sh.members) == 0 {
			sh.lastMemberLeft(tx)
		}
	}
	own := map[*queue]bool{}
	for _, s := range st.sessions {
		s.rewind()
		if s.own != nil {
			own[s.own.queue] = true
		}
	}
	for _, q := range st.queues {
		if q.share == nil && !own[q] {
			q.released(tx)
		}
	}
}
