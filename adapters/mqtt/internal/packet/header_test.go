package packet

import (
	"slices"
	"strings"
	"testing"
)

func TestLength(t *testing.T) {
	for _, c := range []struct {
		buf  string
		size int
		code Code
	}{
		{"", 0, Success},
		{"\x30", 0, Success},
		{"\x30\x80", 0, Success},
		{"\x30\xFF\xFF\xFF", 0, Success},
		{"\xC0\x00", 2, Success},
		{"\xC0\x00\xFF\xFF", 2, Success},
		{"\xC0\x80\x00", 3, Success},
		{"\x30\x7F", 2 + 127, Success},
		{"\x30\x80\x01", 3 + 128, Success},
		{"\x30\xFF\x7F", 3 + 16383, Success},
		{"\x30\x80\x80\x01", 4 + 16384, Success},
		{"\x30\xFF\xFF\x7F", 4 + 2097151, Success},
		{"\x30\x80\x80\x80\x01", 5 + 2097152, Success},
		{"\x30\xFF\xFF\xFF\x7F", MaxSize, Success},
		{"\x30\xFF\xFF\xFF\x80", 0, MalformedPacket},
		{"\x30\x80\x80\x80\x80\x00", 0, MalformedPacket},
		{"GET / HTTP/1.1", 0, MalformedPacket},
		{"\x16\x03\x01", 0, MalformedPacket}, // TLS
	} {
		if size, err := Length([]byte(c.buf)); size != c.size || codeOf(t, err) != c.code {
			t.Errorf("Length(%q) = %d, %v; want %d, code %#x", c.buf, size, err, c.size, c.code)
		}
	}
}

func TestLengthJudgesTheFirstByteAlone(t *testing.T) {
	valid := []byte{
		0x10, 0x20, 0x40, 0x50, 0x62, 0x70, 0x82, 0x90, 0xA2, 0xB0, 0xC0, 0xD0, 0xE0, 0xF0,
		0x30, 0x31, 0x32, 0x33, 0x34, 0x35, 0x3A, 0x3B, 0x3C, 0x3D,
	}
	for first := range 256 {
		want := MalformedPacket
		if slices.Contains(valid, byte(first)) {
			want = Success
		}
		if _, err := Length([]byte{byte(first)}); codeOf(t, err) != want {
			t.Errorf("%#x: got %v, want code %#x", first, err, want)
		}
	}
}

func TestTypeString(t *testing.T) {
	var names []string
	for kind := range Type(17) {
		names = append(names, kind.String())
	}
	wantSame(t, strings.Join(names, " "), "type 0 CONNECT CONNACK PUBLISH PUBACK PUBREC PUBREL PUBCOMP "+
		"SUBSCRIBE SUBACK UNSUBSCRIBE UNSUBACK PINGREQ PINGRESP DISCONNECT AUTH type 16")
}

func TestCheckTextAgreesWithTheParser(t *testing.T) {
	for s, want := range map[string]Code{
		"":                         Success,
		"é世😀":                      Success,
		"\uFEFF\uFFFD\uFFFF\x01":   Success,
		strings.Repeat("a", 65535): Success,
		"a\x00":                    MalformedPacket,
		"\xFF":                     MalformedPacket,
		"\xE4\xB8":                 MalformedPacket, // cut short
		"\xC0\x80":                 MalformedPacket, // U+0000 in two bytes
		"\xED\xA0\x80":             MalformedPacket, // a surrogate
		"\xF4\x90\x80\x80":         MalformedPacket, // past U+10FFFF
	} {
		wantCode(t, checkText(s), want)
		p, err := new(Parser).Parse(frame(0xA2, id1, text(s)), V311)
		if wantCode(t, err, want); err == nil {
			wantSame(t, p, &Unsubscribe{ID: 1, Filters: []string{s}})
		}
	}
	wantCode(t, checkText(strings.Repeat("a", 65536)), MalformedPacket)
}
