package mqtttest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/eclipse/paho.golang/packets"
)

// Frame returns a packet with this first byte and these parts as its body, for
// what no codec would write.
func Frame(first byte, parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(binary.AppendUvarint([]byte{first}, uint64(len(body))), body...)
}

// Text returns a string with its length before it, as it stands in a packet.
func Text(s string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(s))), s...)
}

func readBody(r *bufio.Reader) ([]byte, error) {
	size, err := binary.ReadUvarint(r)
	if err != nil {
		return nil, err
	}
	if size >= 1<<28 {
		return nil, fmt.Errorf("its length is %d", size)
	}
	body := make([]byte, size)
	_, err = io.ReadFull(r, body)
	return body, err
}

func encode5(p packets.Packet) ([]byte, error) {
	if connect, ok := p.(*packets.Connect); ok && connect.WillFlag {
		return encodeWithWill(connect)
	}
	var wire bytes.Buffer
	_, err := p.WriteTo(&wire)
	return wire.Bytes(), err
}

// encodeWithWill writes the end of a CONNECT itself, since Paho leaves out all
// of a will's properties but its delay and its user properties.
func encodeWithWill(p *packets.Connect) ([]byte, error) {
	bare := *p
	bare.WillFlag, bare.UsernameFlag, bare.PasswordFlag = false, false, false
	buffers, err := bare.Buffers()
	if err != nil {
		return nil, err
	}
	body := slices.Concat(buffers...)
	body[len(Text(p.ProtocolName))+1] = p.PackFlags()

	properties, err := p.WillProperties.Pack(packets.PUBLISH)
	if err != nil {
		return nil, err
	}
	if w := p.WillProperties; w != nil && w.WillDelayInterval != nil {
		properties = binary.BigEndian.AppendUint32(append(properties, packets.PropWillDelayInterval), *w.WillDelayInterval)
	}
	body = binary.AppendUvarint(body, uint64(len(properties)))
	body = slices.Concat(body, properties, Text(p.WillTopic), Text(string(p.WillMessage)))
	if p.UsernameFlag {
		body = append(body, Text(p.Username)...)
	}
	if p.PasswordFlag {
		body = append(body, Text(string(p.Password))...)
	}
	return Frame(packets.CONNECT<<4, body), nil
}

func decode5(first byte, body []byte) (packets.Packet, error) {
	switch {
	case first == packets.DISCONNECT<<4 && len(body) == 0:
		body = []byte{0} // the short form, which Paho cannot read
	case first == packets.CONNACK<<4 && len(body) == 2 && body[1] == 1:
		body = []byte{body[0], 1, 0} // a server that does not know the version answers as in 3.1.1
	}
	p, err := packets.ReadPacket(bytes.NewReader(Frame(first, body)))
	if err != nil {
		return nil, err
	}
	publish, ok := p.Content.(*packets.Publish)
	if !ok {
		return p.Content, nil
	}
	start := len(Text(publish.Topic)) + 2*int(min(publish.QoS, 1))
	return &Message{Publish: publish, SubscriptionIDs: subscriptionIDs(body[start : len(body)-len(publish.Payload)])}, nil
}

// subscriptionIDs finds every identifier in properties that Paho has read
// without an error. Paho keeps only the last.
func subscriptionIDs(properties []byte) []int {
	var ids []int
	text := func(b []byte) int { return 2 + int(binary.BigEndian.Uint16(b)) }
	_, size := binary.Uvarint(properties)
	for rest := properties[size:]; len(rest) > 0; rest = rest[1+size:] {
		switch value := rest[1:]; rest[0] {
		case packets.PropSubscriptionIdentifier:
			var id uint64
			id, size = binary.Uvarint(value)
			ids = append(ids, int(id))
		case packets.PropPayloadFormat:
			size = 1
		case packets.PropTopicAlias:
			size = 2
		case packets.PropMessageExpiry:
			size = 4
		case packets.PropUser:
			size = text(value) + text(value[text(value):])
		default:
			size = text(value)
		}
	}
	slices.Sort(ids)
	return ids
}
