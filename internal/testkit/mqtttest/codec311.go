package mqtttest

import (
	"bytes"
	"fmt"

	"github.com/eclipse/paho.golang/packets"
	v3 "github.com/eclipse/paho.mqtt.golang/packets"
)

func encode311(p packets.Packet) ([]byte, error) {
	old := to311(p)
	if old == nil {
		return nil, fmt.Errorf("a client of 3.1.1 cannot send %T", p)
	}
	var wire bytes.Buffer
	err := old.Write(&wire)
	return wire.Bytes(), err
}

func to311(p packets.Packet) v3.ControlPacket {
	header := func(kind, qos byte) v3.FixedHeader { return v3.FixedHeader{MessageType: kind, Qos: qos} }
	switch p := p.(type) {
	case *packets.Connect:
		return &v3.ConnectPacket{
			FixedHeader: header(v3.Connect, 0), ProtocolName: p.ProtocolName, ProtocolVersion: p.ProtocolVersion,
			ClientIdentifier: p.ClientID, CleanSession: p.CleanStart, Keepalive: p.KeepAlive,
			WillFlag: p.WillFlag, WillTopic: p.WillTopic, WillMessage: p.WillMessage, WillQos: p.WillQOS, WillRetain: p.WillRetain,
			UsernameFlag: p.UsernameFlag, Username: p.Username, PasswordFlag: p.PasswordFlag, Password: p.Password,
		}
	case *packets.Publish:
		return &v3.PublishPacket{
			FixedHeader: v3.FixedHeader{MessageType: v3.Publish, Qos: p.QoS, Dup: p.Duplicate, Retain: p.Retain},
			TopicName:   p.Topic, MessageID: p.PacketID, Payload: p.Payload,
		}
	case *packets.Puback:
		return &v3.PubackPacket{FixedHeader: header(v3.Puback, 0), MessageID: p.PacketID}
	case *packets.Pubrec:
		return &v3.PubrecPacket{FixedHeader: header(v3.Pubrec, 0), MessageID: p.PacketID}
	case *packets.Pubrel:
		return &v3.PubrelPacket{FixedHeader: header(v3.Pubrel, 1), MessageID: p.PacketID}
	case *packets.Pubcomp:
		return &v3.PubcompPacket{FixedHeader: header(v3.Pubcomp, 0), MessageID: p.PacketID}
	case *packets.Subscribe:
		old := &v3.SubscribePacket{FixedHeader: header(v3.Subscribe, 1), MessageID: p.PacketID}
		for _, o := range p.Subscriptions {
			old.Topics, old.Qoss = append(old.Topics, o.Topic), append(old.Qoss, o.QoS)
		}
		return old
	case *packets.Unsubscribe:
		return &v3.UnsubscribePacket{FixedHeader: header(v3.Unsubscribe, 1), MessageID: p.PacketID, Topics: p.Topics}
	case *packets.Pingreq:
		return v3.NewControlPacket(v3.Pingreq)
	case *packets.Disconnect:
		return v3.NewControlPacket(v3.Disconnect)
	}
	return nil
}

func decode311(first byte, body []byte) (packets.Packet, error) {
	old, err := v3.ReadPacket(bytes.NewReader(Frame(first, body)))
	if err != nil {
		return nil, err
	}
	none := &packets.Properties{}
	switch p := old.(type) {
	case *v3.ConnackPacket:
		return &packets.Connack{ReasonCode: p.ReturnCode, SessionPresent: p.SessionPresent, Properties: none}, nil
	case *v3.PublishPacket:
		return &Message{Publish: &packets.Publish{
			Topic: p.TopicName, Payload: p.Payload, PacketID: p.MessageID,
			QoS: p.Qos, Duplicate: p.Dup, Retain: p.Retain, Properties: none,
		}}, nil
	case *v3.PubackPacket:
		return &packets.Puback{PacketID: p.MessageID, Properties: none}, nil
	case *v3.PubrecPacket:
		return &packets.Pubrec{PacketID: p.MessageID, Properties: none}, nil
	case *v3.PubrelPacket:
		return &packets.Pubrel{PacketID: p.MessageID, Properties: none}, nil
	case *v3.PubcompPacket:
		return &packets.Pubcomp{PacketID: p.MessageID, Properties: none}, nil
	case *v3.SubackPacket:
		return &packets.Suback{PacketID: p.MessageID, Reasons: p.ReturnCodes, Properties: none}, nil
	case *v3.UnsubackPacket:
		return &packets.Unsuback{PacketID: p.MessageID, Properties: none}, nil
	case *v3.PingrespPacket:
		return &packets.Pingresp{}, nil
	}
	return nil, fmt.Errorf("a server of 3.1.1 must not send %T", old)
}
