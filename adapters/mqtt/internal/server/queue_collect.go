package server

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/broker"
)

const (
	// collect runs collectAfter milliseconds after a change, plus one for each readersPerMs spans and pins.
	// It looks at all of those, so the longer pause limits its share of the time.
	collectAfter = 100
	readersPerMs = 10
	// collectRetry is the pause after a block could not be read.
	collectRetry = 60_000
	// One step removes at most collectAtOnce entries, and reads about collectBytes.
	collectAtOnce = 2048
	collectBytes  = 2 << 20
)

// released must be called when a span or a pin is removed. It drops the queue if that is unused, or schedules collect.
func (q *queue) released(tx *broker.Tx) {
	if q.unused() && (q.referenced == 0 || q.stream(tx).Info().Len == 0) {
		q.drop(tx)
	} else {
		q.collectSoon(tx)
	}
}

func (q *queue) unused() bool { return len(q.spans) == 0 && len(q.pins) == 0 }

func (q *queue) collectSoon(tx *broker.Tx) {
	q.scheduleCollect(tx, tx.Now()+collectAfter+int64(len(q.spans)+len(q.pins))/readersPerMs)
}

func (q *queue) scheduleCollect(tx *broker.Tx, at int64) {
	if q.collectTimer == nil {
		q.collectTimer = schedule(tx, at, q.collect)
	}
}

// ordinalRange is the ordinals [from, to).
type ordinalRange struct{ from, to uint64 }

// unneeded returns the ranges between the spans and pins. No session will ever read them.
func (q *queue) unneeded(tx *broker.Tx) (gaps []ordinalRange) {
	end := q.stream(tx).Info().Next
	needed := append(make([]ordinalRange, 0, 1+len(q.spans)+len(q.pins)), ordinalRange{end, end})
	for sp := range q.spans {
		needed = append(needed, ordinalRange{sp.next, cmp.Or(sp.end, end)})
	}
	for ordinal := range q.pins {
		needed = append(needed, ordinalRange{ordinal, ordinal + 1})
	}
	slices.SortFunc(needed, func(a, b ordinalRange) int { return cmp.Compare(a.from, b.from) })
	var from uint64
	for _, n := range needed {
		if from < n.from {
			gaps = append(gaps, ordinalRange{from, n.from})
		}
		from = max(from, n.to)
	}
	return gaps
}

// collect removes some of the entries that no session needs, and schedules itself for the rest.
func (q *queue) collect(tx *broker.Tx) {
	more, err := q.removeUnneeded(tx)
	q.collectTimer = nil
	if q.state.queues[q.number] != q { // the queue was dropped while a block loaded
		return
	}
	switch {
	case err != nil:
		q.state.log.Error("acknowledged messages cannot be removed from the disk yet", "error", err)
		q.scheduleCollect(tx, tx.Now()+collectRetry)
	case more:
		q.scheduleCollect(tx, tx.Now()+1+int64(len(q.spans)+len(q.pins))/(10*readersPerMs))
	case q.unused():
		q.released(tx)
	}
}

// removeUnneeded reports whether there may be more to remove. It may release the lock.
func (q *queue) removeUnneeded(tx *broker.Tx) (more bool, _ error) {
	stream, count, bytes := q.stream(tx), int64(collectAtOnce), int64(collectBytes)
	for _, gap := range q.unneeded(tx) {
		n := min(count, stream.Count(gap.from, min(gap.to, stream.Seek(gap.from)+collectAtOnce)))
		if n == 0 {
			continue
		}
		more = true // sessions may also release entries while a block loads
		values, err := stream.Read(gap.from, n, bytes)
		if err != nil {
			return false, err
		}
		for _, value := range values {
			_, e, err := decode(value)
			if err != nil {
				return false, err
			}
			q.remove(tx, &e)
			count, bytes = count-1, bytes-value.Size
		}
		if count <= 0 || bytes <= 0 {
			break
		}
	}
	return more, nil
}
