package websocket

import (
	"bytes"
	"cmp"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/core/settings"
)

// maxSettingsBytes leaves room for the longest names, escaped.
const maxSettingsBytes = 1 << 20

// setting is a key of "set", with its value as package settings reads it.
type setting struct{ name, text string }

func (r *request) parseSettings(args *arguments) (p *problem) {
	set := args.get("set")
	if set == nil {
		return nil
	} else if !set.isObject() {
		return badRequest(`"set" must be an object with keys of broker.yaml`)
	} else if len(set) > maxSettingsBytes {
		return refuse(codeTooLarge, `"set" may have %d bytes`, maxSettingsBytes)
	}
	seen := map[string]bool{}
	for key, v := range set.members() {
		s := setting{name: string(key)}
		if seen[s.name] {
			return badRequest("the key %s is given twice", quote(key))
		} else if s.text, p = v.settingText(key); p != nil {
			return p
		}
		seen[s.name], r.settings = true, append(r.settings, s)
	}
	return nil
}

func (v value) settingText(key value) (string, *problem) {
	switch {
	case v.isNull():
		return "", nil
	case v.isString():
		return v.name("set")
	case v.isObject() || v.isArray() && string(key) != "backoff":
		return "", badRequest("%s must be a string, a number, true, false or null", quote(key))
	case !v.isArray():
		return string(v), nil
	}
	var steps [][]byte
	for step := range v.items() {
		if step.isString() {
			step = step.unquote()
		}
		steps = append(steps, step)
	}
	return string(bytes.Join(steps, []byte(","))), nil
}

// applySettings applies the request's "set" to of, and stores the result. The reply has all the settings under key.
func applySettings[T any](r *request, key string, table settings.Table[T], of T, store func(T) error) (frame, error) {
	for _, s := range r.settings {
		if err := table.Set(&of, s.name, s.text); err != nil {
			return nil, badRequest("%v", err)
		}
	}
	if len(r.settings) > 0 {
		if err := store(of); err != nil {
			return nil, err
		}
	}
	values, size := map[string]any{}, 0
	for _, k := range table {
		values[k.Name] = k.Get(&of)
		switch value := values[k.Name].(type) {
		case []int64:
			values[k.Name] = append([]int64{}, value...) // not null
		case string:
			size += len(value)
		}
	}
	return objectFrame{r.ref, map[string]any{key: values}, size}, nil
}

// maySet checks the right for a "set". Its refusal goes before any error about the stream, the group or the values.
func (r *request) maySet(tx *broker.Tx) error {
	if len(r.settings) == 0 {
		return nil
	}
	return tx.May(broker.Manage, r.stream)
}

func (r *request) policy(tx *broker.Tx) (frame, error) {
	p, err := tx.Policy(r.stream, r.group)
	if err := cmp.Or(r.maySet(tx), err); err != nil {
		return nil, err
	}
	return applySettings(r, "policy", settings.Policy, p, func(p core.Policy) error { return tx.SetPolicy(r.stream, r.group, p) })
}

func (r *request) retention(tx *broker.Tx) (frame, error) {
	kept, err := tx.Retention(r.stream)
	if err := cmp.Or(r.maySet(tx), err); err != nil {
		return nil, err
	}
	return applySettings(r, "retention", settings.Retention, kept, func(kept core.Retention) error { return tx.SetRetention(r.stream, kept) })
}

type groupInfo struct {
	Name    string `json:"name"`
	Lag     int64  `json:"lag"`
	Held    int64  `json:"held"`
	Pending int    `json:"pending"`
	Due     int    `json:"due"`
	Waiting int    `json:"waiting"`
	GivenUp int    `json:"given_up"`

	Abandoned     int64 `json:"abandoned,omitzero"`
	TrimmedUnread int64 `json:"trimmed_unread,omitzero"`
}

func (r *request) info(tx *broker.Tx) (frame, error) {
	all, err := tx.Groups(r.stream)
	if err != nil {
		return nil, err
	}
	groups, size := make([]groupInfo, len(all)), 0
	for i, g := range all {
		groups[i], size = groupInfo{g.Name, g.Lag, g.Held, g.Pending, g.Due, g.Waiting, g.GivenUp, g.Abandoned, g.TrimmedUnread}, size+frameOverhead+len(g.Name)
	}
	stream, err := tx.Stream(r.stream)
	return objectFrame{r.ref, map[string]any{"length": stream.Len, "delayed": stream.Delayed, "groups": groups}, size}, err
}
