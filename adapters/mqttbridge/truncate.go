package mqttbridge

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	// largestPacket is the greatest length that an MQTT packet can declare.
	largestPacket = 1<<28 - 1
	// publishOverhead is the most that a topic and packet ID add to a payload.
	publishOverhead = 2 + longestString + 2
)

var errPacketLength = errors.New("the remote sent a packet with an impossible length")

// truncator reads MQTT packets, and truncates a PUBLISH that is too large to store. The payload stays over the limit,
// so the bridge still drops it. Without this, paho would allocate whatever length a packet declares. paho's own
// limit closes the connection, and the remote would then send the same message again for ever.
//
// A packet is a byte of type and flags, its length as a varint, and that many bytes.
type truncator struct {
	source *bufio.Reader
	limit  int
	// observe, if set, is called with each packet's first byte.
	observe func(first byte)

	// What is left of the current packet, in this order.
	header     []byte
	pass, skip int
	buffer     [5]byte // header's memory
}

func newTruncator(source io.Reader, maxPayload int) *truncator {
	return &truncator{source: bufio.NewReaderSize(source, 32<<10), limit: publishOverhead + maxPayload + 1}
}

func (c *truncator) Read(p []byte) (int, error) {
	if len(c.header) == 0 && c.pass == 0 {
		if err := c.nextPacket(); err != nil {
			return 0, err
		}
	}
	if len(c.header) > 0 {
		n := copy(p, c.header)
		c.header = c.header[n:]
		return n, nil
	}
	n, err := c.source.Read(p[:min(len(p), c.pass)])
	c.pass -= n
	return n, err
}

func (c *truncator) nextPacket() error {
	if _, err := c.source.Discard(c.skip); err != nil {
		return err
	}
	first, err := c.source.ReadByte()
	if err != nil {
		return err
	}
	length, err := binary.ReadUvarint(c.source)
	if err != nil {
		return err
	}
	if length > largestPacket || int(length) > c.limit && first>>4 != packets.Publish {
		return errPacketLength
	}
	if c.observe != nil {
		c.observe(first)
	}
	c.pass = min(int(length), c.limit)
	c.skip = int(length) - c.pass
	c.header = binary.AppendUvarint(append(c.buffer[:0], first), uint64(c.pass))
	return nil
}
