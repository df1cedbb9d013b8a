package websocket

import (
	"math"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// parseTiming reads the keys of a publish that make it idempotent or delayed.
func (r *request) parseTiming(args *arguments) (p *problem) {
	producer, key, delay, at := args.get("producer"), args.get("key"), args.get("delay"), args.get("at")
	switch {
	case producer == nil && key != nil:
		return badRequest(`"key" needs "producer"`)
	case producer == nil && delay == nil && at == nil:
		return nil
	case args.get("entries") != nil || args.get("id") != nil:
		return badRequest(`"producer", "delay" and "at" go with "fields", and without "id"`)
	case delay != nil && at != nil:
		return badRequest(`publish takes "delay" or "at", not both`)
	case delay != nil:
		r.timing.Delay, p = delay.duration("delay")
	case at != nil:
		r.timing.At, p = at.whole(0, math.MaxInt64/2, `"at" must be a Unix time in whole milliseconds`)
	}
	r.delayed = delay != nil || at != nil
	if p == nil && producer != nil {
		r.timing.Producer, p = producer.nonEmpty("producer")
	}
	if p == nil && key != nil {
		r.timing.Key, p = key.nonEmpty("key")
	}
	return p
}

func (r *request) publishLater(tx *broker.Tx) (frame, error) {
	ticket, err := tx.Delay(r.stream, r.entries[0], r.timing)
	return ticketFrame{r.ref, ticket}, err
}

type ticketFrame struct {
	ref    ref
	ticket core.ID
}

func (f ticketFrame) size() int { return frameOverhead + len(f.ref) }

func (f ticketFrame) appendTo(dst []byte, _ spill) []byte {
	return append(appendID(append(appendOK(dst, f.ref), `,"ticket":`...), f.ticket), '}')
}

func (r *request) parseCancel(args *arguments) *problem { return r.parseIDs(args, "tickets") }

func (r *request) cancel(tx *broker.Tx) (frame, error) {
	count, err := tx.CancelDelayed(r.stream, r.ids)
	return countFrame{r.ref, count}, unlessNoStream(err)
}
