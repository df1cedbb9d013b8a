package websocket

import (
	"bytes"
	"encoding/json"

	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/fieldjson"
)

// frame is a message to the client. The writing goroutine encodes it, outside the shard's lock.
type frame interface {
	// size estimates the frame's bytes, for the Outbox.
	size() int
	// appendTo appends JSON that has no line break. A frame that may be long calls spill between its parts.
	appendTo(dst []byte, spill spill) []byte
}

type spill = fieldjson.Spill

// Rough costs in bytes, for frame.size.
const (
	frameOverhead = 96
	entryOverhead = 64
	idBytes       = 20
)

// okFrame answers a subscribe, an unsubscribe or a ping.
type okFrame struct {
	ref      ref
	consumer string   // a generated name
	after    *core.ID // where a tail starts
}

func (f okFrame) size() int { return frameOverhead + len(f.ref) }

func (f okFrame) appendTo(dst []byte, _ spill) []byte {
	dst = appendOK(dst, f.ref)
	if f.consumer != "" {
		dst = appendText(append(dst, `,"consumer":`...), f.consumer)
	}
	if f.after != nil {
		dst = appendID(append(dst, `,"after":`...), *f.after)
	}
	return append(dst, '}')
}

// objectFrame is an ok with at least one more key. It is slower to encode, so it is for rare requests.
type objectFrame struct {
	ref   ref
	keys  map[string]any
	bytes int // of the names in keys
}

func (f objectFrame) size() int { return 4*frameOverhead + len(f.ref) + f.bytes }

func (f objectFrame) appendTo(dst []byte, _ spill) []byte {
	object, _ := json.Marshal(f.keys) // of numbers, strings and lists
	return append(append(appendOK(dst, f.ref), ','), object[1:]...)
}

// errorFrame refuses the request ref, or ends the subscription sub.
type errorFrame struct {
	ref, sub ref
	problem  *problem
}

func (f errorFrame) size() int {
	return frameOverhead + len(f.ref) + len(f.sub) + len(f.problem.message)
}

func (f errorFrame) appendTo(dst []byte, _ spill) []byte {
	dst = append(dst, `{"op":"error",`...)
	switch {
	case f.sub != "":
		dst = append(append(dst, `"sub":`...), f.sub...)
	case f.ref != "":
		dst = append(append(dst, `"ref":`...), f.ref...)
	default:
		dst = append(dst, `"ref":null`...)
	}
	dst = appendText(append(dst, `,"code":`...), f.problem.code)
	return append(appendText(append(dst, `,"message":`...), f.problem.message), '}')
}

// appendOK leaves the object open.
func appendOK(dst []byte, r ref) []byte { return append(append(dst, `{"op":"ok","ref":`...), r...) }

// appendEntry leaves the object open.
func appendEntry(dst []byte, e *fieldjson.Encoder, entry core.Entry, spill spill) []byte {
	dst = append(appendID(append(spill(dst), `{"id":`...), entry.ID), `,"fields":`...)
	if entry.Size() > fieldjson.PartSize {
		return fieldjson.AppendParts(dst, entry.Fields(), spill)
	}
	return e.Append(dst, entry.Fields())
}

func appendID(dst []byte, id core.ID) []byte { return append(id.AppendTo(append(dst, '"')), '"') }

func appendText(dst []byte, text string) []byte { return fieldjson.AppendString(dst, []byte(text)) }

// closeArray ends an array in which a comma follows every item.
func closeArray(dst []byte) []byte { return append(bytes.TrimSuffix(dst, []byte{','}), ']') }
