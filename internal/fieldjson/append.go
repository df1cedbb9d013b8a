// Package fieldjson converts between an entry's fields and their JSON form, which is one of:
//
//	{"sku":"A-7","qty":"3"}                     unique names, and all of it UTF-8
//	["tag","a","tag","b","raw",{"b64":"/w=="}]  any other entry
//
// It imports no other package of Weir's.
package fieldjson

import (
	"bytes"
	"encoding/base64"
	"iter"
	"slices"
	"sync"
)

// Append appends the JSON form of fields to dst: an object in field order if the names are unique and everything is
// UTF-8, else a flat array of names and values in which an item that is not UTF-8 is {"b64":"..."}.
//
// It ranges over fields at most twice, and uses the bytes of a field only until it asks for the next. For an entry of
// up to a thousand fields it allocates only to grow dst.
func Append(dst []byte, fields iter.Seq2[[]byte, []byte]) []byte {
	e := Borrow()
	defer e.Return()
	return e.Append(dst, fields)
}

// Borrow returns an Encoder, for a caller with many entries.
func Borrow() *Encoder { return encoders.Get().(*Encoder) }

// Return ends the use of an Encoder.
func (e *Encoder) Return() {
	if cap(e.names) <= maxPooledNames {
		encoders.Put(e)
	}
}

// Append is the package's.
func (e *Encoder) Append(dst []byte, fields iter.Seq2[[]byte, []byte]) []byte {
	e.out, e.names, e.binary = append(dst, '{'), e.names[:0], false
	fields(e.member)
	closer := byte('}')
	if e.binary || e.repeatsName() {
		e.out = append(e.out[:len(dst)], '[')
		fields(e.items)
		closer = ']'
	}
	dst = append(bytes.TrimSuffix(e.out, []byte{','}), closer)
	e.out = nil
	return dst
}

const maxPooledNames = 2048

// encoders spares Append the allocations of a range loop, whose body escapes to the unknown iterator.
var encoders = sync.Pool{New: func() any {
	e := new(Encoder)
	e.member, e.items = e.appendMember, e.appendItems
	return e
}}

// Encoder is the memory for Append. It writes a comma after every field.
type Encoder struct {
	out    []byte
	names  []span // the encoded names in out
	binary bool   // the object was given up at something that is not UTF-8

	member, items func(name, value []byte) bool // appendMember and appendItems, bound once
}

type span struct{ start, end int }

func (e *Encoder) appendMember(name, value []byte) bool {
	out, ok := appendString(e.out, name, false)
	if ok {
		e.names = append(e.names, span{len(e.out), len(out)})
		out, ok = appendString(append(out, ':'), value, false)
	}
	e.out = append(out, ',')
	e.binary = e.binary || !ok
	return ok
}

func (e *Encoder) repeatsName() bool {
	compare := func(a, b span) int { return bytes.Compare(e.out[a.start:a.end], e.out[b.start:b.end]) }
	slices.SortFunc(e.names, compare)
	for i := 1; i < len(e.names); i++ {
		if compare(e.names[i-1], e.names[i]) == 0 {
			return true
		}
	}
	return false
}

func (e *Encoder) appendItems(name, value []byte) bool {
	e.out = appendItem(appendItem(e.out, name), value)
	return true
}

func appendItem(dst, item []byte) []byte {
	dst, ok := appendString(dst, item, false)
	if !ok {
		dst = append(dst, `{"b64":"`...)
		dst = base64.StdEncoding.AppendEncode(dst, item)
		dst = append(dst, `"}`...)
	}
	return append(dst, ',')
}
