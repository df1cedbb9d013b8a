package server

import (
	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

const (
	// A string of up to tinyValue bytes is copied into a reply. So are strings and elements of up to smallValue bytes,
	// while the reply is short. Any others are inserts, which the writing goroutine encodes.
	tinyValue, smallValue = 256, 16 << 10
	// maxValueReply bounds the reply of a command that can name one value many times.
	maxValueReply = 512 << 20

	errValueReply = failure("ERR the reply would be larger than the limit of 512 MiB")
)

// elementForm says what a reply shows of each element.
type elementForm uint8

const (
	showName elementForm = 1 << iota
	showValue
	showScore
	scoreAsText // even in RESP3
	inPairs     // each element is a list of two
)

// valueInsert is a string, or else elements, that belong in a reply.
type valueInsert struct {
	data     []byte
	elements core.Elements
	form     elementForm // 0 for a string
}

// bulk writes a string that will not change.
func (r *reply) bulk(data []byte) {
	if len(data) <= tinyValue || len(data) <= smallValue && len(r.Buf) < maxUnqueued {
		r.Bytes(data)
		return
	}
	r.insert(insert{value: &valueInsert{data: data}})
	r.held += len(data)
}

// bulkOrNull is bulk for a string that may be missing.
func (r *reply) bulkOrNull(data []byte, found bool) {
	if found {
		r.bulk(data)
	} else {
		r.Null()
	}
}

// paired returns form with inPairs in RESP3, as most commands have it when they show more than names.
func (r *reply) paired(form elementForm) elementForm {
	if r.V3 && form != showName {
		form |= inPairs
	}
	return form
}

// elementList writes a list of elements.
func (r *reply) elementList(elements core.Elements, form elementForm) {
	if n := elements.Len(); form&showName != 0 && form != showName && form&inPairs == 0 {
		r.Array(2 * n)
	} else {
		r.Array(n)
	}
	r.elements(elements, form)
}

// elements writes elements without starting a list.
func (r *reply) elements(elements core.Elements, form elementForm) {
	if elements.Size() > smallValue {
		r.insert(insert{value: &valueInsert{elements: elements, form: form}})
		r.overhead += int(elements.Size())
		return
	}
	for e := range elements.All() {
		writeElement(&r.Writer, e, form, func(data []byte) { r.Bytes(data) })
	}
}

// writeElement writes an element to w, and its name and value through bulk.
func writeElement(w *protocol.Writer, e core.Element, form elementForm, bulk func([]byte)) {
	if form&inPairs != 0 {
		w.Array(2)
	}
	if form&showName != 0 {
		bulk(e.Name)
	}
	switch {
	case form&showValue != 0:
		bulk(e.Value)
	case form&(showScore|scoreAsText) == showScore:
		w.Double(e.Score)
	case form&showScore != 0:
		w.DoubleText(e.Score)
	}
}

func (in *valueInsert) encode(out *broker.Output, v3 bool) {
	if in.form == 0 {
		encodeBulk(out, in.data)
		out.Spill()
		return
	}
	w := protocol.Writer{V3: v3}
	bulk := func(data []byte) {
		out.Buf = w.Buf
		encodeBulk(out, data)
		w.Buf = out.Buf
	}
	for e := range in.elements.All() {
		w.Buf = out.Buf
		writeElement(&w, e, in.form, bulk)
		if out.Buf = w.Buf; !out.Spill() {
			return
		}
	}
}

// sendEach writes a list with one reply for each argument.
func (c *client) sendEach(args [][]byte, send func(arg []byte) error) error {
	before := c.out.size()
	c.out.Array(len(args))
	for _, arg := range args {
		if err := send(arg); err != nil {
			return err
		} else if c.out.size()-before > maxValueReply {
			return errValueReply
		}
	}
	return nil
}
