package protocol

import (
	"fmt"
	"strconv"

	"github.com/weirmq/weir/core"
)

// RedisVersion is the release whose replies Weir gives. Clients choose their features by it.
const RedisVersion = "8.8.0"

// Error is an error whose text is the whole reply, including its code, such as ERR.
type Error string

func (e Error) Error() string { return string(e) }

// Errorf formats an Error.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// Writer appends replies to Buf, in RESP2 unless V3 is set. Its methods return the Writer, so that calls can
// be chained.
type Writer struct {
	Buf []byte
	V3  bool

	// The text of the last ID is kept, because the next ID often has the same milliseconds.
	ms     uint64
	msSize int
	id     [41]byte
}

// Version returns the number of the protocol, 2 or 3.
func (w *Writer) Version() int64 {
	if w.V3 {
		return 3
	}
	return 2
}

func (w *Writer) header(kind byte, n int64) *Writer {
	switch {
	case 0 <= n && n < 10:
		w.Buf = append(w.Buf, kind, '0'+byte(n), '\r', '\n')
	case 0 <= n && n < 100:
		w.Buf = append(w.Buf, kind, '0'+byte(n/10), '0'+byte(n%10), '\r', '\n')
	case 0 <= n && n < 1000:
		w.Buf = append(w.Buf, kind, '0'+byte(n/100), '0'+byte(n/10%10), '0'+byte(n%10), '\r', '\n')
	default:
		w.Buf = append(strconv.AppendInt(append(w.Buf, kind), n, 10), '\r', '\n')
	}
	return w
}

// either writes the header of a type that RESP2 sends as an array of flat items.
func (w *Writer) either(kind byte, n, flat int) *Writer {
	if w.V3 {
		return w.header(kind, int64(n))
	}
	return w.Array(flat)
}

// Array starts a list of n replies.
func (w *Writer) Array(n int) *Writer { return w.header('*', int64(n)) }

// Map starts n keys, each followed by its value.
func (w *Writer) Map(n int) *Writer { return w.either('%', n, 2*n) }

// Set starts a set of n replies.
func (w *Writer) Set(n int) *Writer { return w.either('~', n, n) }

// Push starts n items that answer no command.
func (w *Writer) Push(n int) *Writer { return w.either('>', n, n) }

// Int writes a number.
func (w *Writer) Int(n int64) *Writer { return w.header(':', n) }

// Count writes a number.
func (w *Writer) Count(n int) *Writer { return w.header(':', int64(n)) }

// Bool writes 1 or 0.
func (w *Writer) Bool(b bool) *Writer {
	if b {
		return w.Int(1)
	}
	return w.Int(0)
}

// Status writes a simple string, which must have no line break.
func (w *Writer) Status(text string) *Writer {
	w.Buf = append(append(append(w.Buf, '+'), text...), '\r', '\n')
	return w
}

// OK writes the status OK.
func (w *Writer) OK() *Writer { return w.Status("OK") }

// Error writes an error. It may quote a client, so control characters become spaces.
func (w *Writer) Error(text string) *Writer {
	w.Buf = append(w.Buf, '-')
	for _, b := range []byte(text) {
		if b < ' ' || b == 0x7f {
			b = ' '
		}
		w.Buf = append(w.Buf, b)
	}
	w.Buf = append(w.Buf, '\r', '\n')
	return w
}

// Bytes writes a bulk string.
func (w *Writer) Bytes(b []byte) *Writer {
	w.Buf = append(append(w.header('$', int64(len(b))).Buf, b...), '\r', '\n')
	return w
}

// BulkHeader starts a bulk string of n bytes. The caller writes them, and a CRLF.
func (w *Writer) BulkHeader(n int) *Writer { return w.header('$', int64(n)) }

// String writes a bulk string.
func (w *Writer) String(s string) *Writer {
	w.Buf = append(append(w.header('$', int64(len(s))).Buf, s...), '\r', '\n')
	return w
}

// Strings writes a list of bulk strings.
func (w *Writer) Strings(list []string) *Writer {
	w.Array(len(list))
	for _, s := range list {
		w.String(s)
	}
	return w
}

// Text writes text that is meant to be shown as it is.
func (w *Writer) Text(s string) *Writer {
	if !w.V3 {
		return w.String(s)
	}
	w.Buf = append(append(append(w.header('=', int64(len(s)+4)).Buf, "txt:"...), s...), '\r', '\n')
	return w
}

// ID writes an entry's ID.
func (w *Writer) ID(id core.ID) *Writer {
	if w.msSize == 0 || w.ms != id.Ms {
		w.ms, w.msSize = id.Ms, len(append(strconv.AppendUint(w.id[:0], id.Ms, 10), '-'))
	}
	return w.Bytes(strconv.AppendUint(w.id[:w.msSize], id.Seq, 10))
}

// Null writes a null in place of a string.
func (w *Writer) Null() *Writer { return w.null('$') }

// NullArray writes a null in place of a list.
func (w *Writer) NullArray() *Writer { return w.null('*') }

func (w *Writer) null(kind byte) *Writer {
	if !w.V3 {
		return w.header(kind, -1)
	}
	w.Buf = append(w.Buf, '_', '\r', '\n')
	return w
}

// Entry starts a list with an entry's ID and fields. The caller then writes extra more items. An entry that has been
// deleted has a null in place of its fields.
func (w *Writer) Entry(e core.Entry, extra int) *Writer {
	if w.Array(2 + extra).ID(e.ID); e.Ordinal == 0 {
		return w.NullArray()
	}
	w.Array(2 * e.Len())
	for name, value := range e.Fields() {
		w.Bytes(name).Bytes(value)
	}
	return w
}
