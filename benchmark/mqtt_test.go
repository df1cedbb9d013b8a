//go:build linux

package benchmark

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

const (
	publishers, inFlight = 50, 20
	members, window      = 4, 1000

	mqttTopic  = "jobs/new"
	mqttStream = `streams: {jobs: {subjects: ["jobs.>"], groups: {g: {}}}}`

	publishAtLeastOnce, puback = 0x32, 0x40
)

// mqttShared's rate counts messages that have been both confirmed and delivered. Its latency is from
// publish to delivery, so it includes any backlog.
func mqttShared(t testing.TB, s *server, entries int) result {
	entries -= entries % publishers
	var conns [publishers + members]*mqttConn
	for i := range conns {
		c := mqtttest.Connect(t, s.addrs["mqtt"], mqtttest.Options{
			ClientID: fmt.Sprint("c", i), Properties: packets.Properties{ReceiveMaximum: new(uint16(window))}})
		if i >= publishers {
			c.Subscribe("$share/g/jobs/#", 1)
		}
		must(t, c.SetDeadline(time.Now().Add(patience)))
		conns[i] = &mqttConn{Conn: c.Conn, in: bufio.NewReaderSize(c.Conn, 64<<10)}
	}
	arrived := make([]atomic.Bool, entries)
	var distinct atomic.Int64
	return s.timed(t, entries, func() result {
		began := time.Now()
		return clients(t, len(conns), func(i int) (seen []time.Duration, _ error) {
			if share := entries / publishers; i < publishers {
				return nil, conns[i].publish(began, i*share, share)
			}
			err := conns[i].receive(func(payload []byte) {
				seen = append(seen, time.Since(began)-time.Duration(binary.BigEndian.Uint64(payload[4:])))
				if !arrived[binary.BigEndian.Uint32(payload)].Swap(true) && distinct.Add(1) == int64(entries) {
					for _, member := range conns[publishers:] {
						member.Close()
					}
				}
			})
			if distinct.Load() == int64(entries) {
				err = nil
			}
			return seen, err
		})
	})
}

// mqttConn speaks MQTT 5 without allocating. It writes what it owes whenever it has nothing left to read.
type mqttConn struct {
	net.Conn
	in  *bufio.Reader
	out []byte
}

// next returns a packet of a kind, but for its fixed header. It is valid until the next call.
func (c *mqttConn) next(kind byte) ([]byte, error) {
	if c.in.Buffered() == 0 && len(c.out) > 0 {
		if _, err := c.Write(c.out); err != nil {
			return nil, err
		}
		c.out = c.out[:0]
	}
	first, _ := c.in.ReadByte() // an error comes again
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		return nil, err
	}
	body, err := c.in.Peek(int(size))
	if _, _ = c.in.Discard(len(body)); err == nil && first != kind {
		err = fmt.Errorf("got the packet %#02x %x", first, body)
	}
	return body, err
}

// publish sends n messages, each with its number and the time since began.
func (c *mqttConn) publish(began time.Time, first, n int) error {
	packet := mqtttest.Frame(publishAtLeastOnce, mqtttest.Text(mqttTopic), []byte{0, 0, 0}, make([]byte, usualSize))
	id, payload := packet[len(packet)-usualSize-3:], packet[len(packet)-usualSize:]
	for sent, confirmed := 0, 0; confirmed < n; confirmed++ {
		for ; sent < min(confirmed+inFlight, n); sent++ {
			binary.BigEndian.PutUint16(id, uint16(sent%65535+1))
			binary.BigEndian.PutUint32(payload, uint32(first+sent))
			binary.BigEndian.PutUint64(payload[4:], uint64(time.Since(began)))
			c.out = append(c.out, packet...)
		}
		if body, err := c.next(puback); err != nil {
			return err
		} else if len(body) > 2 && body[2] != 0 {
			return fmt.Errorf("a PUBACK has the code %#02x", body[2])
		}
	}
	return nil
}

// receive acknowledges messages until the connection fails.
func (c *mqttConn) receive(visit func(payload []byte)) error {
	for {
		body, err := c.next(publishAtLeastOnce)
		if err != nil {
			return err
		}
		id := body[2+binary.BigEndian.Uint16(body):]
		c.out = append(c.out, puback, 2, id[0], id[1])
		visit(body[len(body)-usualSize:])
	}
}
