package websocket

import (
	"fmt"
	"slices"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/fieldjson"
)

func (r *request) parsePublish(args *arguments) (p *problem) {
	if p := r.parseTiming(args); p != nil {
		return p
	}
	fields, id, entries := args.get("fields"), args.get("id"), args.get("entries")
	room := entryRoom{bytes: args.maxEntrySize, items: 2 * maxPublishFields}
	switch {
	case (fields == nil) == (entries == nil):
		return badRequest(`publish needs either "fields" or "entries"`)
	case entries != nil && id != nil:
		return badRequest(`"id" goes with "fields", not with "entries"`)
	case entries != nil:
		return r.parseEntries(keep(entries), &room)
	case id != nil:
		r.choice = core.GivenID
		if r.id, p = id.id("id"); p != nil {
			return p
		}
	}
	return r.parseFields(keep(fields), &room)
}

// entryRoom holds the limits of a publish while it is parsed. bytes is the size limit of each entry, and items is
// how many more names and values the request may have.
type entryRoom struct {
	bytes, items int
	plain        [][]byte // the names and values of all entries that needed no decoding
}

func (r *request) parseEntries(entries value, room *entryRoom) *problem {
	r.many = true
	if !entries.isArray() {
		return badRequest(`"entries" must be an array such as [{"fields":{"sku":"A-7"}}]`)
	}
	for entry := range entries.items() {
		if len(r.entries) == maxPublishEntries {
			return refuse(codeTooLarge, "one publish may have %d entries", maxPublishEntries)
		}
		fields, p := fieldsOf(entry)
		if p == nil {
			p = r.parseFields(fields, room)
		}
		if p != nil {
			return &problem{p.code, fmt.Sprintf("entries[%d]: %s", len(r.entries), p.message)}
		}
	}
	return nil
}

func fieldsOf(entry value) (fields value, _ *problem) {
	if entry.isObject() {
		for key, v := range entry.members() {
			if string(key) != "fields" {
				return nil, badRequest("unknown key %s: an entry takes fields", quote(key))
			} else if fields != nil {
				return nil, badRequest(`the key "fields" is given twice`)
			}
			fields = v
		}
	}
	if fields == nil {
		return nil, badRequest(`expected an object such as {"fields":{"sku":"A-7"}}`)
	}
	return fields, nil
}

// parseFields reads one entry's fields. Usually no item needs decoding, and the fields then point into v, so the
// caller must not reuse v's memory.
func (r *request) parseFields(v value, room *entryRoom) *problem {
	start, plain := len(room.plain), v.isObject() || v.isArray()
	if plain {
		for item := range v.items() {
			room.items--
			if room.items < 0 {
				return refuse(codeTooLarge, "one publish may have %d fields", maxPublishFields)
			}
			plain = plain && item.isPlain()
			if plain && item.isString() {
				room.plain = append(room.plain, item[1:len(item)-1])
			} else if plain {
				room.plain = append(room.plain, item)
			}
		}
	}
	fields := slices.Clip(room.plain[start:])
	if !plain || len(fields) == 0 || len(fields)%2 != 0 {
		var err error
		if fields, err = fieldjson.Parse(v); err != nil {
			return badRequest("%v", err)
		}
	}
	size := 0
	for _, item := range fields {
		size += len(item)
	}
	if size > room.bytes {
		return refuse(codeTooLarge, "the entry has %d bytes, and max_entry_size is %d", size, room.bytes)
	}
	r.entries = append(r.entries, fields)
	return nil
}

// publish stores every entry or none.
func (r *request) publish(tx *broker.Tx) (frame, error) {
	if r.delayed {
		return r.publishLater(tx)
	}
	if r.many {
		ids, err := tx.AppendAll(r.stream, r.entries)
		return publishedFrame{r.ref, ids, true}, err
	}
	id, err := tx.Append(r.stream, r.entries[0], core.AppendOptions{Choice: r.choice, ID: r.id, Producer: r.timing.Producer, Key: r.timing.Key})
	return publishedFrame{r.ref, []core.ID{id}, false}, err
}

type publishedFrame struct {
	ref  ref
	ids  []core.ID
	many bool
}

func (f publishedFrame) size() int { return frameOverhead + len(f.ref) + idBytes*len(f.ids) }

func (f publishedFrame) appendTo(dst []byte, _ spill) []byte {
	dst = appendOK(dst, f.ref)
	if !f.many {
		return append(appendID(append(dst, `,"id":`...), f.ids[0]), '}')
	}
	dst = append(dst, `,"ids":[`...)
	for _, id := range f.ids {
		dst = append(appendID(dst, id), ',')
	}
	return append(closeArray(dst), '}')
}
