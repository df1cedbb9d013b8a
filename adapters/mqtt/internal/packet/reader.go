package packet

import "encoding/binary"

const endsEarly = "a field is missing or cut short"

// reader takes fields off the front of a frame. After the first error it is empty and returns zero values,
// so a decoder checks for an error only once, by calling end.
type reader struct {
	buf    []byte
	v      Version
	stored bool // the server wrote the frame, so rules for clients do not apply
	users  int  // user properties so far
	err    error
}

// refuse records err, unless it is nil or there has been an error already.
func (r *reader) refuse(err error) {
	if err != nil && r.err == nil {
		r.buf, r.err = nil, err
	}
}

func (r *reader) fail(code Code, text string) { r.refuse(&Error{code, text}) }

func (r *reader) more() bool { return len(r.buf) > 0 }

// end returns the first error. Bytes that are left over are an error too.
func (r *reader) end() error {
	if r.more() {
		r.fail(MalformedPacket, "there are bytes after the packet's last field")
	}
	return r.err
}

// take returns the next n bytes in place, with no capacity beyond them.
func (r *reader) take(n int) []byte {
	if n > len(r.buf) {
		r.fail(MalformedPacket, endsEarly)
		return nil
	}
	taken := r.buf[:n:n]
	r.buf = r.buf[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) uint16() uint16 {
	if b := r.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (r *reader) uint32() uint32 {
	if b := r.take(4); b != nil {
		return binary.BigEndian.Uint32(b)
	}
	return 0
}

func (r *reader) varint() int {
	value, width, err := decodeVarint(r.buf)
	switch {
	case err != nil:
		r.refuse(err)
	case width == 0:
		r.fail(MalformedPacket, endsEarly)
	case r.v == V5 && width != varintSize(value):
		r.fail(MalformedPacket, "a variable byte integer is not in its shortest form")
	default:
		r.buf = r.buf[width:]
		return value
	}
	return 0
}

// binary returns a field in place. An empty one is not nil.
func (r *reader) binary() []byte { return r.take(int(r.uint16())) }

// textInPlace checks a text field without copying it.
func (r *reader) textInPlace() []byte {
	text := r.binary()
	r.refuse(checkCharacters(text))
	return text
}

func (r *reader) text() string { return string(r.textInPlace()) }

func (r *reader) packetID() uint16 {
	id := r.uint16()
	if id == 0 && !r.stored {
		r.fail(ProtocolError, "the packet identifier is 0")
	}
	return id
}
