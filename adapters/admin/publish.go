package admin

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/weirmq/weir/adapters/internal/jsonapi"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/fieldjson"
)

func (r *request) publish() (any, error) {
	special := r.has("producer") || r.has("delay")
	switch {
	case r.has("fields") == r.has("entries"):
		return nil, badRequest(`expected either "fields" or "entries", as in {"fields":{"sku":"A-7"}}`)
	case r.has("key") && !r.has("producer"):
		return nil, badRequest(`"key" needs "producer"`)
	case r.has("entries") && (special || r.has("id")):
		return nil, badRequest(`"id", "producer" and "delay" go with "fields", not with "entries"`)
	case r.has("id") && special:
		return nil, badRequest(`"producer" and "delay" go without "id"`)
	case r.has("entries"):
		return r.publishAll()
	}
	opts, delay := core.AppendOptions{Producer: []byte(r.text("producer")), Key: []byte(r.text("key"))}, r.duration("delay")
	if r.has("id") {
		opts.Choice, opts.ID = core.GivenID, r.id("id", r.text("id"))
	}
	fields, err := r.parseFields(r.body["fields"], new(2*maxPublishFields))
	if err := cmp.Or(r.invalid, err); err != nil {
		return nil, err
	}
	if r.has("delay") {
		id, err := call(r, func(tx *broker.Tx) (core.ID, error) {
			return tx.Delay(r.stream, fields, core.DelayOptions{Delay: delay, Producer: opts.Producer, Key: opts.Key})
		})
		return object{"ticket": id.String()}, err
	}
	id, err := call(r, func(tx *broker.Tx) (core.ID, error) { return tx.Append(r.stream, fields, opts) })
	return object{"id": id.String()}, err
}

// publishAll stores every entry or none.
func (r *request) publishAll() (any, error) {
	items, err := parseArray("entries", r.body["entries"], maxCount)
	if err != nil {
		return nil, err
	}
	entries, room := make([][][]byte, len(items)), 2*maxPublishFields
	for i, item := range items {
		members, err := parseObject(item, []string{"fields"})
		if err == nil {
			entries[i], err = r.parseFields(members["fields"], &room)
		}
		if err != nil {
			return nil, fmt.Errorf("entries[%d]: %w", i, err)
		}
	}
	ids, err := call(r, func(tx *broker.Tx) ([]core.ID, error) { return tx.AppendAll(r.stream, entries) })
	return object{"ids": idTexts(ids)}, err
}

// parseFields reads one entry. room is how many more names and values the request may have.
func (r *request) parseFields(value json.RawMessage, room *int) ([][]byte, error) {
	if value == nil {
		return nil, badRequest(`expected an object such as {"fields":{"sku":"A-7"}}`)
	}
	for range jsonapi.Items(value) {
		*room--
	}
	if *room < 0 {
		return nil, tooLarge("one request may have %d fields", maxPublishFields)
	}
	fields, err := fieldjson.Parse(value)
	if err != nil {
		return nil, badRequest("%v", err)
	}
	size := 0
	for _, item := range fields {
		size += len(item)
	}
	if limit := r.b.Config().Limits.MaxEntrySize; size > limit {
		return nil, tooLarge("the entry has %d bytes, and max_entry_size is %d", size, limit)
	}
	return fields, nil
}
