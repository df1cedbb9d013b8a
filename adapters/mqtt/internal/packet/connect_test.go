package packet

import (
	"strings"
	"testing"
)

func TestConnectRefusals(t *testing.T) {
	named := func(name, level string) []byte { return frame(0x10, text(name), level, "\x02", minute, clientC) }
	for _, c := range []struct {
		name   string
		frame  []byte
		code   Code
		answer Version
	}{
		{"nothing", nil, MalformedPacket, 0},
		{"another packet", frame(0xC0), ProtocolError, 0},
		{"header flags", frame(0x11, text("MQTT"), "\x05"), MalformedPacket, 0},
		{"no level", frame(0x10, text("MQTT")), MalformedPacket, 0},
		{"unknown name", named("mqtt", "\x04"), UnsupportedProtocolVersion, 0},
		{"a bridge at level 5", named("MQTT", "\x85"), UnsupportedProtocolVersion, V311},
		{"the name of 3.1 at level 5", named("MQIsdp", "\x05"), UnsupportedProtocolVersion, V311},
		{"level 3", named("MQTT", "\x03"), UnsupportedProtocolVersion, V311},
		{"level 6, laid out otherwise", frame(0x10, text("MQTT"), "\x06"), UnsupportedProtocolVersion, V311},

		{"3.1.1 reserved flag", connect311("\x01", clientC), MalformedPacket, 0},
		{"3.1.1 password alone", connect311("\x40", clientC, text("p")), ProtocolError, 0},
		{"3.1.1 trailing byte", connect311("\x02", clientC, "x"), MalformedPacket, 0},

		{"padded length", []byte("\x10\x8E\x00" + text("MQTT") + "\x05\x02" + minute + none + clientC), MalformedPacket, V5},
		{"reserved flag", connect5("\x01", "", clientC), MalformedPacket, V5},
		{"will QoS 3", connect5("\x1C", "", clientC, none, topicT, text("")), MalformedPacket, V5},
		{"will QoS without a will", connect5("\x08", "", clientC), ProtocolError, V5},
		{"will retain without a will", connect5("\x20", "", clientC), ProtocolError, V5},
		{"no client ID", connect5("\x02", ""), MalformedPacket, V5},
		{"no will", connect5("\x04", "", clientC), MalformedPacket, V5},
		{"no user name", connect5("\x80", "", clientC), MalformedPacket, V5},
		{"no password", connect5("\xC0", "", clientC, text("u")), MalformedPacket, V5},
		{"user name without its flag", connect5("\x02", "", clientC, text("u")), MalformedPacket, V5},
		{"U+0000 in the client ID", connect5("\x02", "", text("\x00")), MalformedPacket, V5},
		{"bad user name", connect5("\x80", "", clientC, text("\xFF")), MalformedPacket, V5},
		{"bad will topic", connect5("\x04", "", clientC, none, text("\xFF"), text("")), MalformedPacket, V5},
		{"empty will topic", connect5("\x04", "", clientC, none, text(""), text("")), ProtocolError, V5},
		{"Receive Maximum 0", connect5("\x02", "\x21\x00\x00", clientC), ProtocolError, V5},
		{"Maximum Packet Size 0", connect5("\x02", "\x27\x00\x00\x00\x00", clientC), ProtocolError, V5},
		{"Request Problem Information 2", connect5("\x02", "\x17\x02", clientC), ProtocolError, V5},
		{"Request Response Information 2", connect5("\x02", "\x19\x02", clientC), ProtocolError, V5},
		{"authentication data alone", connect5("\x02", "\x16"+text("d"), clientC), ProtocolError, V5},
		{"will Payload Format 2", will5("\x01\x02"), ProtocolError, V5},
		{"user properties, with the will's", connect5("\x04", strings.Repeat(user, 1024), clientC, block(user), topicT, text("")), QuotaExceeded, V5},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, err := ParseConnect(c.frame)
			wantCode(t, err, c.code)
			wantSame(t, got, Connect{Version: c.answer})
		})
	}
}

func TestConnectTellsEmptyFromAbsent(t *testing.T) {
	for _, c := range []struct {
		frame []byte
		want  Connect
	}{
		{frame(0x10, text("MQTT"), "\x84\x00", minute, text("")), Connect{Version: V311, Bridge: true, KeepAlive: 60}},
		{frame(0x10, text("MQIsdp"), "\x83\xC0", minute, text("")), Connect{Version: V311, V31: true, Bridge: true, KeepAlive: 60}},
		{frame(0x10, text("MQIsdp"), "\x03\xC0", minute, text(""), text("u")), Connect{Version: V311, V31: true, KeepAlive: 60, Username: new("u")}},
		{connect311("\x00", text("")), Connect{Version: V311, KeepAlive: 60}},
		{connect311("\xC0", text(""), text(""), text("")), Connect{Version: V311, KeepAlive: 60, Username: new(""), Password: []byte{}}},
		{connect5("\x40", "", text(""), text("\x00\xFF")), Connect{Version: V5, KeepAlive: 60, Password: []byte{0, 0xFF}}},
		{connect5("\x00", "\x16"+text("")+"\x15"+text(""), text("")), Connect{Version: V5, KeepAlive: 60, AuthenticationMethod: new("")}},
	} {
		got, err := ParseConnect(c.frame)
		wantCode(t, err, Success)
		wantSame(t, got, c.want)
	}
}

func TestConnectOutlivesItsFrame(t *testing.T) {
	buf := connect5("\xC4", "", clientC, block("\x09", text("id"), user), topicT, text("bye"), text("u"), text("p"))
	got, err := ParseConnect(buf)
	wantCode(t, err, Success)
	clear(buf)
	wantSame(t, got, Connect{
		Version: V5, ClientID: "c", KeepAlive: 60, Username: new("u"), Password: []byte("p"),
		Will: &Publish{Topic: "t", Payload: []byte("bye"), CorrelationData: []byte("id"), User: []Property{{"k", "v"}}},
	})
}
