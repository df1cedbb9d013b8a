package server

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/adapters/internal/mqtttopic"
	"github.com/weirmq/weir/adapters/mqtt/internal/packet"
	"github.com/weirmq/weir/broker"
)

// packetsAtOnce limits the memory that a reader keeps for parsed packets.
const packetsAtOnce = 512

// reader has the requests that a connection has read and checked. They share memory with the pump's input.
type reader struct {
	connect *connectRequest // nil unless a CONNECT waits to be run
	// requests[next:] wait to be run. Each is a *publication, a *subscribeRequest, or any other packet.Packet.
	requests []any
	next     int
	working  bool // the reader has a place in Server.longWork
	received tally

	parser       packet.Parser
	publications []publication // the memory for those in requests
	subjects     mqtttopic.Mapper
	aliases      map[uint16]string // the topic aliases that the client has set
}

func (r *reader) pingIsNext() bool {
	return r.next < len(r.requests) && r.requests[r.next] == packet.Pingreq{}
}

func (r *reader) disconnectIsNext() (is bool) {
	if r.next < len(r.requests) {
		_, is = r.requests[r.next].(*packet.Disconnect)
	}
	return is
}

// Read implements [broker.Protocol]. It queues no packet after a SUBSCRIBE, which may be long work.
func (c *conn) Read(in *broker.Input) error {
	r := &c.reader
	defer r.received.moveTo(&c.server.state.sys.received)
	if c.attachment == nil {
		return c.readConnect(in)
	}
	r.parser.Reset()
	clear(r.requests)
	clear(r.publications)
	r.requests, r.publications, r.next = r.requests[:0], r.publications[:0], 0
	for len(r.requests) < packetsAtOnce {
		frame, err := c.cutFrame(in, c.server.maxPacket)
		if err != nil {
			return err
		} else if frame == nil && len(r.requests) > 0 {
			break
		} else if frame == nil {
			if err := in.Fill(c.server.maxPacket); err != nil {
				return err
			}
			continue
		}
		request, err := c.parse(frame)
		if err != nil {
			return err
		}
		r.requests = append(r.requests, request)
		if _, long := request.(*subscribeRequest); long {
			break
		}
	}
	return nil
}

// cutFrame takes the next packet's bytes from the input. It returns nil if they have not all arrived.
func (c *conn) cutFrame(in *broker.Input, limit int) ([]byte, error) {
	rest := in.Bytes()
	if c.v31 && len(rest) > 0 {
		rest[0] = packet.FirstByteOf31(rest[0])
	}
	size, err := packet.Length(rest)
	if in.Declared = size; size > limit {
		err = &packet.Error{Code: packet.PacketTooLarge, Text: "a packet may have " + strconv.Itoa(limit) + " bytes, and this one has " + strconv.Itoa(size)}
	}
	if err != nil || size == 0 || size > len(rest) {
		return nil, err
	}
	in.Cut(size)
	c.reader.received.packets++
	c.reader.received.bytes += int64(size)
	return rest[:size:size], nil
}

// parse turns a packet into a request, and makes every check that needs no Tx. An error ends the connection.
func (c *conn) parse(frame []byte) (request any, _ error) {
	parsed, err := c.reader.parser.Parse(frame, c.version)
	switch p := parsed.(type) {
	case *packet.Publish:
		return c.preparePublish(p)
	case *packet.Subscribe:
		return prepareSubscribe(p)
	case *packet.Disconnect:
		if err == nil {
			c.disconnect.CompareAndSwap(nil, p)
		}
	}
	return parsed, err
}

func (c *conn) preparePublish(p *packet.Publish) (*publication, error) {
	r := &c.reader
	r.received.addPublish(p.Payload)
	if err := cmp.Or(r.resolveAlias(p), checkTopics(p)); err != nil {
		return nil, err
	}
	if p.QoS > 0 && c.unanswered.Add(1) > receiveMaximum && c.version == packet.V5 {
		return nil, &packet.Error{Code: packet.ReceiveMaximumExceeded, Text: "more than " + strconv.Itoa(receiveMaximum) + " messages await their acknowledgement"}
	}
	var now int64
	if p.Expiry != nil { // no other message needs the clock
		now = time.Now().UnixMilli()
	}
	r.publications = append(r.publications, publication{message: messageFrom(p, now), packetID: p.ID})
	pub := &r.publications[len(r.publications)-1]
	pub.prepare(&r.subjects)
	return pub, nil
}

func (r *reader) resolveAlias(p *packet.Publish) error {
	switch {
	case p.TopicAlias == 0:
	case p.TopicAlias > topicAliases:
		return &packet.Error{Code: packet.TopicAliasInvalid, Text: "a topic alias may be at most " + strconv.Itoa(topicAliases)}
	case p.Topic != "":
		if r.aliases == nil {
			r.aliases = map[uint16]string{}
		}
		r.aliases[p.TopicAlias] = strings.Clone(p.Topic)
	case r.aliases[p.TopicAlias] == "":
		return &packet.Error{Code: packet.ProtocolError, Text: "the topic alias has not been set"}
	default:
		p.Topic = r.aliases[p.TopicAlias]
	}
	return nil
}

func checkTopics(p *packet.Publish) error {
	if err := mqtttopic.Check(p.Topic); err != nil {
		return &packet.Error{Code: packet.TopicNameInvalid, Text: err.Error()}
	}
	if p.ResponseTopic != nil {
		if err := mqtttopic.Check(*p.ResponseTopic); err != nil {
			return &packet.Error{Code: packet.ProtocolError, Text: "as a response topic, " + err.Error()}
		}
	}
	return nil
}
