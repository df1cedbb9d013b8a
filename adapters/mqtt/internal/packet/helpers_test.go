package packet

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

var versions = []Version{V311, V5}

// Frames are spelled out as strings, without the encoder under test.

func frame(first byte, body ...string) []byte { return append([]byte{first}, block(body...)...) }

// block puts a varint length before parts, as for a body or for properties.
func block(parts ...string) string {
	joined := strings.Join(parts, "")
	return string(binary.AppendUvarint(nil, uint64(len(joined)))) + joined
}

func text(s string) string { return string(binary.BigEndian.AppendUint16(nil, uint16(len(s)))) + s }

const (
	id1     = "\x00\x01"
	none    = "\x00" // an empty block of properties
	user    = "\x26\x00\x01k\x00\x01v"
	minute  = "\x00\x3C"
	clientC = "\x00\x01c"
	topicT  = "\x00\x01t"
)

func connect311(flags string, payload ...string) []byte {
	return frame(0x10, text("MQTT"), "\x04", flags, minute, strings.Join(payload, ""))
}

func connect5(flags, properties string, payload ...string) []byte {
	return frame(0x10, text("MQTT"), "\x05", flags, minute, block(properties), strings.Join(payload, ""))
}

func will5(properties string) []byte {
	return connect5("\x04", "", clientC, block(properties), topicT, text("bye"))
}

func publish5(properties ...string) []byte { return frame(0x30, topicT, block(properties...)) }

// codeOf is the code that err refuses with, or Success for nil.
func codeOf(t testing.TB, err error) Code {
	t.Helper()
	if err == nil {
		return Success
	}
	refusal, ok := errors.AsType[*Error](err)
	if !ok || !refusal.Code.Failed() || refusal.Error() == "" || checkText(refusal.Text) != nil {
		t.Fatalf("%#v is no refusal that could be sent", err)
	}
	return refusal.Code
}

func wantCode(t testing.TB, err error, want Code) {
	t.Helper()
	if got := codeOf(t, err); got != want {
		t.Fatalf("got code %#x (%v), want %#x", got, err, want)
	}
}

func wantSame(t testing.TB, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		g, _ := json.Marshal(got)
		w, _ := json.Marshal(want)
		t.Fatalf("\n got %T %.2000s\nwant %T %.2000s", got, g, want, w)
	}
}

func wantParsed(t testing.TB, frame []byte, v Version, want any) {
	t.Helper()
	got, err := new(Parser).Parse(frame, v)
	wantCode(t, err, Success)
	wantSame(t, got, want)
}

// encode is Append, checked against Size and Length.
func encode(t testing.TB, p Outgoing, v Version) []byte {
	t.Helper()
	out := p.Append(nil, v)
	if n, err := Length(out); n != len(out) || p.Size(v) != len(out) {
		t.Fatalf("%T takes %d bytes, but Size is %d and Length %d (%v)", p, len(out), p.Size(v), n, err)
	}
	return out
}

// checkText says why text cannot be an MQTT string, as an *Error, or returns nil.
func checkText(text string) error {
	if len(text) > 65535 {
		return malformed("a string is longer than 65,535 bytes")
	}
	return checkCharacters([]byte(text))
}
