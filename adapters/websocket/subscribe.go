package websocket

import (
	"cmp"
	"errors"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/subject"
)

func (r *request) parseSubscribe(args *arguments) *problem {
	if args.get("group") == nil {
		return r.parseTail(args)
	}
	return r.parseMember(args)
}

func (r *request) parseMember(args *arguments) (p *problem) {
	for _, key := range []string{"after", "subject"} {
		if args.get(key) != nil {
			return badRequest(`%q is for a subscribe without "group"`, key)
		}
	}
	switch v := args.get("create"); {
	case v == nil:
	case v.is("beginning"), v.is("end"):
		r.create = &core.Position{End: v.is("end")}
	default:
		return badRequest(`"create" must be "beginning" or "end"`)
	}
	r.window = defaultWindow
	if v := args.get("window"); v != nil {
		r.window, p = v.count("window", broker.MaxWindow)
	}
	return p
}

func (r *request) parseTail(args *arguments) (p *problem) {
	for _, key := range []string{"consumer", "window", "create"} {
		if args.get(key) != nil {
			return badRequest(`%q is for a subscribe with "group"`, key)
		}
	}
	after := args.get("after")
	r.tail = broker.TailOptions{Stream: r.stream, FromEnd: after == nil || after.is("$")}
	if !r.tail.FromEnd {
		if r.tail.After, p = after.id("after"); p != nil {
			return p
		}
	}
	if v := args.get("subject"); v != nil {
		if r.tail.Filter, p = v.name("subject"); p != nil {
			return p
		}
		if err := subject.CheckFilter(r.tail.Filter); err != nil {
			return badRequest(`"subject" %s: %v`, quote(r.tail.Filter), err)
		}
	}
	return nil
}

// subscribe starts a subscription. Its first frames come at the end of the step, so they follow the reply.
func (r *request) subscribe(tx *broker.Tx) (frame, error) {
	switch existing, count := r.client.findSubscription(r.ref); {
	case existing != nil:
		return nil, refuse(codeRefInUse, "ref %s names a subscription that is still live", r.ref)
	case count >= maxSubscriptions:
		return nil, refuse(codeFull, "one connection may have %d subscriptions", maxSubscriptions)
	case r.window > 0:
		return r.join(tx)
	}
	tail, err := tx.NewTail(r.tail)
	if err != nil {
		return nil, err
	}
	(&subscription{request: *r}).start(tx, tail)
	reply := okFrame{ref: r.ref}
	if r.tail.FromEnd {
		reply.after = new(tail.After())
	}
	return reply, nil
}

func (r *request) join(tx *broker.Tx) (frame, error) {
	if r.create != nil {
		err := tx.CreateGroup(r.stream, r.group, core.GroupOptions{Start: *r.create, MakeStream: true})
		if err != nil && !errors.Is(err, core.ErrGroupExists) {
			return nil, err
		}
	}
	member, err := tx.AddMember(broker.MemberOptions{Stream: r.stream, Group: r.group, Consumer: r.consumer, Window: r.window, Protocol: typeName})
	if err != nil {
		return nil, err
	}
	reply := okFrame{ref: r.ref}
	if r.consumer == "" {
		r.consumer, reply.consumer = member.Consumer(), member.Consumer()
	}
	(&subscription{request: *r, member: member}).start(tx, member)
	return reply, nil
}

func (r *request) parseUnsubscribe(args *arguments) (p *problem) {
	r.sub, p = parseRef("sub", args.get("sub"))
	return p
}

func (r *request) unsubscribe(tx *broker.Tx) (frame, error) {
	s, _ := r.client.findSubscription(r.sub)
	if s == nil {
		return nil, cmp.Or[error](tx.User().MayEnter(), refuse(codeNoSubscription, "this connection has no subscription %s", r.sub))
	}
	s.stop(tx, core.Unattempted)
	return okFrame{ref: r.ref}, nil
}
