package mqtt

import (
	"strconv"
	"strings"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

// alone are the scenarios that subscribe to everything. They run one at a time
// before the others, while nothing is retained.
var alone = []scenario{
	{"filters that start at the root", both, func(s *scene) {
		names := []string{"a", "/", "/a", "a/b", "$a", "$a/b", "a/$b"}
		s.expectMatches("", names, "#", "a", "/", "/a", "a/b", "a/$b")
		s.expectMatches("", names, "+", "a")
		s.expectMatches("", names, "+/+", "/", "/a", "a/b", "a/$b")
		s.expectMatches("", names, "/#", "/", "/a")
		s.expectMatches("", names, "+/b", "a/b")
		s.expectMatches("", names, "$a/#", "$a", "$a/b")
		s.expectMatches("", names, "$a/+", "$a/b")
	}},
}

var topics = []scenario{
	{"wildcards", both, func(s *scene) {
		names := []string{"a", "A", "ab", "a/", "a/b", "a/b/", "a//", "a//c", "a/b/c", "a/b/c/d", "/a"}
		for filter, want := range map[string][]string{
			"a":     {"a"},
			"a/":    {"a/"},
			"a//c":  {"a//c"},
			"a/#":   {"a", "a/", "a/b", "a/b/", "a//", "a//c", "a/b/c", "a/b/c/d"},
			"a/+":   {"a/", "a/b"},
			"a/+/":  {"a/b/", "a//"},
			"a/+/c": {"a//c", "a/b/c"},
			"a/+/#": {"a/", "a/b", "a/b/", "a//", "a//c", "a/b/c", "a/b/c/d"},
			"+":     {"a", "A", "ab"},
			"+/+":   {"a/", "a/b", "/a"},
			"#":     names,
		} {
			s.expectMatches(s.topic(unique("")+"/"), names, filter, want...)
		}
	}},
	{"other characters stand for themselves", both, func(s *scene) {
		names := []string{
			"a/b", "a.b", "a%2Eb", "a%2eb", "a b", "a%20b", " ", ".", "..", "a.", "*", "a/*", "a.*", ">", "a/>", "a.>",
			"%", "%25", "_", "$", `\`, "caf\u00e9", "cafe\u0301", "温度/🌡", "\ufeffa", strings.Repeat("long", 50),
		}
		for _, name := range names {
			s.expectMatches(s.topic(unique("")+"/"), names, name, name)
		}
		s.expectMatches(s.topic("all/"), names, "#", names...)
		s.expectMatches(s.topic("one/"), []string{"a.b", "a/b", "a b"}, "+", "a.b", "a b")
	}},
	{"a bad filter is refused", both, func(s *scene) {
		for _, filter := range []string{"", "a/#/b", "a#", "#a", "a/b+", "+a/b", "++", "#/"} {
			s.run(strconv.Quote(filter), func(s *scene) {
				c := s.client()
				p := subscription(packets.SubOptions{Topic: filter}, packets.SubOptions{Topic: s.topic("good"), QoS: 1})
				if s.departs(badFilter) {
					c.Send(p)
					c.ExpectClosed(malformed)
					return
				}
				equal(s, "SUBACK", c.TrySubscribe(p), []byte{s.code(0x80, 0x8F), 1})
				c.ExpectNoMore(c, s.topic("good"), 1)
			})
		}
	}},
	{"a topic name with a wildcard closes the connection", both, func(s *scene) {
		sub := s.subscriber(s.topic("#"), 0)
		for _, name := range []string{"+", "#", "a+b", "a/#/b"} {
			c := s.client()
			c.Send(message(s.topic(name), "bad", 0))
			c.ExpectClosed(either(s, faultCodes, 0x90, malformed))
		}
		sub.ExpectNoMore(sub, s.topic("a"), 0)
	}},
	{"the server's own topics are not for publishing", both, func(s *scene) {
		for _, root := range []string{"$SYS/", "$share/"} {
			s.run(root, func(s *scene) {
				c, p := s.client(), message(root+s.topic("a"), "forged", 1)
				if s.v5() {
					equal(s, "PUBACK", c.PublishPacket(p), 0x87)
					c.ExpectQuiet()
					return
				}
				if s.departs(forbidden311) {
					c.PublishPacket(p)
					c.ExpectQuiet()
					return
				}
				p.PacketID = 1
				c.Send(p)
				c.ExpectClosed(mqtttest.Silent)
			})
		}
	}},
}

// expectMatches publishes on each name and checks which of them the filter
// gets. The filter and the names all have root put before them.
func (s *scene) expectMatches(root string, names []string, filter string, want ...string) {
	s.Helper()
	end := "$end/" + s.prefix // no filter under test matches this
	c := s.subscriber(root+filter, 1)
	c.Subscribe(end, 1)
	for _, name := range names {
		c.Publish(root+name, name, 1)
	}
	got := upToMarker(c, c, end)
	equal(s, "what matches "+filter, payloads(got), want)
	for _, m := range got {
		equal(s, "topic", m.Topic, root+string(m.Payload))
	}
	c.Disconnect()
}
