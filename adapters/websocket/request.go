package websocket

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// request is a parsed frame. It shares no memory with the frame's text.
type request struct {
	op  *op
	ref ref      // empty if the frame had no usable one
	err *problem // if set, only ref is valid

	client         *client // set when it runs
	user, password string  // auth

	stream, group, consumer string

	entries [][][]byte // publish: each is name, value, name, value
	many    bool       // publish: the reply lists the IDs
	choice  core.IDChoice
	id      core.ID
	timing  core.DelayOptions // publish: Producer and Key also apply without a delay
	delayed bool

	window int            // subscribe: 0 for a tail
	create *core.Position // subscribe: where a missing group starts
	tail   broker.TailOptions

	sub  ref       // unsubscribe
	ids  []core.ID // or tickets
	span core.RangeOptions

	named    bool   // nack, extend, term: the request has a "consumer"
	delay    *int64 // nack
	reason   string // term
	settings []setting
}

// arguments is a request's values, in the order of op.keys.
type arguments struct {
	op     *op
	values [mostKeys]value

	maxEntrySize int
}

// get returns nil for a key that is absent or null.
func (a *arguments) get(key string) value {
	if i := slices.Index(a.op.keys, key); i >= 0 && a.values[i] != nil && !a.values[i].isNull() {
		return a.values[i]
	}
	return nil
}

// parseRequest makes every check that needs no state. text must be UTF-8.
func parseRequest(text []byte, maxEntrySize int) (r request) {
	r.err = r.parse(text, maxEntrySize)
	return r
}

func (r *request) parse(text []byte, maxEntrySize int) (p *problem) {
	if !json.Valid(text) {
		return refuse(codeBadJSON, "the frame is not JSON: %v", json.Unmarshal(text, new(struct{})))
	}
	object := value(bytes.TrimSpace(text))
	if !object.isObject() {
		return badRequest(`a request is a JSON object such as {"op":"range","ref":1,"stream":"orders"}`)
	}
	if p := r.parseHead(object); p != nil {
		return p
	}
	args := arguments{op: r.op, maxEntrySize: maxEntrySize}
	if p := args.collect(object); p != nil {
		return p
	}
	for _, name := range [...]struct {
		key  string
		into *string
	}{{"stream", &r.stream}, {"group", &r.group}, {"consumer", &r.consumer}} {
		if v := args.get(name.key); v != nil {
			if *name.into, p = v.name(name.key); p != nil {
				return p
			}
		}
	}
	if r.op.parse == nil {
		return nil
	}
	return r.op.parse(r, &args)
}

// parseHead finds the ref first, so that every later error can carry it.
func (r *request) parseHead(object value) (p *problem) {
	var name, id value
	var names, refs int
	for key, v := range object.members() {
		switch string(key) {
		case "op":
			name, names = v, names+1
		case "ref":
			id, refs = v, refs+1
		}
	}
	if refs != 1 {
		return badRequest(`a request needs one "ref": a number or string, which its reply repeats`)
	}
	if r.ref, p = parseRef("ref", id); p != nil {
		return p
	}
	if names != 1 || !name.isString() {
		return badRequest(`a request needs one "op": %s`, opNames())
	}
	name = name.unquote()
	i := slices.IndexFunc(ops, func(o *op) bool { return o.name == string(name) })
	if i < 0 {
		return refuse(codeUnknownOp, "unknown op %s: expected %s", quote(name), opNames())
	}
	r.op = ops[i]
	return nil
}

func opNames() string {
	names := make([]string, len(ops))
	for i, o := range ops {
		names[i] = o.name
	}
	return "one of " + strings.Join(names, ", ")
}

func (a *arguments) collect(object value) *problem {
	for key, v := range object.members() {
		i := slices.IndexFunc(a.op.keys, func(known string) bool { return known == string(key) })
		switch {
		case string(key) == "op" || string(key) == "ref":
		case i < 0:
			return badRequest("unknown key %s: %s takes %s", quote(key), a.op.name, cmp.Or(strings.Join(a.op.keys, ", "), "none"))
		case a.values[i] != nil:
			return badRequest("the key %s is given twice", quote(key))
		default:
			a.values[i] = v
		}
	}
	for _, key := range a.op.keys[:a.op.required] {
		if a.get(key) == nil {
			return badRequest("%s needs %q", a.op.name, key)
		}
	}
	return nil
}

func (r *request) needsTx() bool { return r.err == nil && r.op.run != nil }
