package mqttbridge

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

func TestClipperCutsOnlyWhatIsTooLarge(t *testing.T) {
	const maxPayload = 1024
	sent := []*packets.PublishPacket{
		{TopicName: strings.Repeat("t", longestString), Payload: make([]byte, maxPayload)},
		{TopicName: strings.Repeat("t", longestString), Payload: make([]byte, 1<<20)},
		{TopicName: "t", Payload: make([]byte, 1<<20)},
		{TopicName: "t"},
	}
	var wire bytes.Buffer
	for i, p := range sent {
		p.MessageType, p.Qos, p.MessageID = packets.Publish, atLeastOnce, uint16(i+1)
		if err := p.Write(&wire); err != nil {
			t.Fatal(err)
		}
	}
	c := newTruncator(iotest.HalfReader(&wire), maxPayload)
	for _, want := range sent {
		packet, err := packets.ReadPacketWithLimit(c, uint32(c.limit))
		if err != nil {
			t.Fatal(err)
		}
		got := packet.(*packets.PublishPacket)
		if got.TopicName != want.TopicName || got.MessageID != want.MessageID || min(len(got.Payload), maxPayload+1) != min(len(want.Payload), maxPayload+1) {
			t.Errorf("message %d came out as %d, with %d bytes", want.MessageID, got.MessageID, len(got.Payload))
		}
	}
}

func TestClipperRefusesImpossibleLengths(t *testing.T) {
	for _, wire := range []string{"\x90\xff\xff\xff\x7f", "\x30\xff\xff\xff\xff\x01"} {
		if _, err := io.ReadAll(newTruncator(strings.NewReader(wire), 1024)); !errors.Is(err, errPacketLength) {
			t.Errorf("%q gave %v", wire, err)
		}
	}
}

func FuzzClipper(f *testing.F) {
	f.Add([]byte("\x30\x0a\x00\x01t1234567\xd0\x00"))
	f.Add([]byte("\x32\xff\xff\xff\x7f\x00\x01t"))
	f.Fuzz(func(t *testing.T, wire []byte) {
		c := newTruncator(bytes.NewReader(wire), 0)
		c.limit = 8
		for {
			if _, err := packets.ReadPacketWithLimit(c, uint32(c.limit)); errors.Is(err, packets.ErrPacketTooLarge) {
				t.Fatal(err)
			} else if err != nil {
				return
			}
		}
	})
}
