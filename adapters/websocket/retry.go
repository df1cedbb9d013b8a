package websocket

import (
	"cmp"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// parseHeld reads a nack, an extend or a term.
func (r *request) parseHeld(args *arguments) (p *problem) {
	r.named = args.get("consumer") != nil
	if v := args.get("delay"); v != nil {
		r.delay = new(int64)
		*r.delay, p = v.duration("delay")
	} else if v := args.get("reason"); v != nil {
		r.reason, p = v.name("reason")
	}
	if p != nil {
		return p
	}
	return r.parseIDs(args, "ids")
}

// consumers returns whom a nack, an extend or a term is for: the consumer that it names, or else the connection's
// members of the group.
func (r *request) consumers() (names []string) {
	if r.named {
		return []string{r.consumer}
	}
	for _, s := range r.client.liveSubscriptions() {
		if s.member != nil && s.stream == r.stream && s.group == r.group {
			names = append(names, s.consumer)
		}
	}
	return names
}

func (r *request) nack(tx *broker.Tx) (frame, error) {
	return r.withHeld(tx, func(consumer string) ([]core.ID, error) {
		return tx.Nack(r.stream, r.group, consumer, r.ids, core.NackOptions{Delay: r.delay})
	})
}

func (r *request) extend(tx *broker.Tx) (frame, error) {
	return r.withHeld(tx, func(consumer string) ([]core.ID, error) { return tx.Extend(r.stream, r.group, consumer, r.ids) })
}

func (r *request) term(tx *broker.Tx) (frame, error) {
	return r.withHeld(tx, func(consumer string) ([]core.ID, error) {
		return tx.Term(r.stream, r.group, consumer, r.ids, r.reason)
	})
}

func (r *request) withHeld(tx *broker.Tx, act func(consumer string) ([]core.ID, error)) (frame, error) {
	reply := heldFrame{ref: r.ref, asked: r.ids}
	for _, consumer := range r.consumers() {
		held, err := act(consumer)
		if err != nil {
			return nil, err
		}
		reply.held = append(reply.held, held...)
	}
	return reply, cmp.Or(tx.May(broker.Consume, r.stream), tx.CheckGroup(r.stream, r.group)) // act may not have run
}

// heldFrame answers a nack, an extend or a term.
type heldFrame struct {
	ref         ref
	asked, held []core.ID
}

func (f heldFrame) size() int { return frameOverhead + len(f.ref) + idBytes*(len(f.asked)+len(f.held)) }

func (f heldFrame) appendTo(dst []byte, _ spill) []byte {
	dst = countFrame{f.ref, len(f.held)}.appendTo(dst, nil)
	dst = append(dst[:len(dst)-1], `,"not_held":[`...)
	slices.SortFunc(f.held, core.ID.Compare)
	for _, id := range f.asked {
		if _, held := slices.BinarySearchFunc(f.held, id, core.ID.Compare); !held {
			dst = append(appendID(dst, id), ',')
		}
	}
	return append(closeArray(dst), '}')
}

func (r *request) parseRedrive(args *arguments) *problem {
	p := r.parseRange(args)
	if args.get("count") == nil {
		r.span.Count = 0
	}
	return p
}

func (r *request) redrive(tx *broker.Tx) (frame, error) {
	result, err := tx.Redrive(r.stream, core.RedriveOptions{Start: r.span.Start, End: r.span.End, Count: r.span.Count})
	reply := map[string]any{"count": result.Count, "skipped": result.Skipped}
	if result.Next != (core.ID{}) {
		reply["next"] = result.Next.String()
	}
	return objectFrame{ref: r.ref, keys: reply}, unlessNoStream(err)
}
