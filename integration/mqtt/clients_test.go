package mqtt

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/eclipse/paho.golang/paho"
	paho311 "github.com/eclipse/paho.mqtt.golang"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var clients = []scenario{
	{"paho.mqtt.golang resumes its session", only311, func(s *scene) {
		topic, id, inbox := s.topic("a"), unique("client"), make(chan paho311.Message, 8)
		connect := func() (paho311.Client, bool) {
			c := paho311.NewClient(paho311.NewClientOptions().AddBroker("tcp://" + s.addr).SetClientID(id).
				SetProtocolVersion(4).SetCleanSession(false).SetAutoReconnect(false).
				SetDefaultPublishHandler(func(_ paho311.Client, m paho311.Message) { inbox <- m }))
			token := c.Connect()
			s.finish(token)
			s.Cleanup(func() { c.Disconnect(0) })
			return c, token.(*paho311.ConnectToken).SessionPresent()
		}
		c, present := connect()
		equal(s, "Session Present", present, false)
		s.finish(c.Subscribe(topic, 2, nil))
		c.Disconnect(uint(patience.Milliseconds()))
		s.client().Publish(topic, "queued", 2)

		c, present = connect()
		equal(s, "Session Present", present, true)
		equal(s, "payload", string(next(s, inbox).Payload()), "queued")
		for qos := range byte(3) {
			s.finish(c.Publish(topic, qos, false, fmt.Sprint(qos)))
			m := next(s, inbox)
			equal(s, "message", fmt.Sprint(m.Topic(), m.Qos(), string(m.Payload())), fmt.Sprint(topic, qos, fmt.Sprint(qos)))
		}
	}},
	{"paho.golang publishes and receives with properties", only5, func(s *scene) {
		ctx, cancel := context.WithTimeout(s.Context(), patience)
		defer cancel()
		conn, err := net.Dial("tcp", s.addr)
		equal(s, "dialling", err, nil)
		defer conn.Close()
		topic, inbox := s.topic("a"), make(chan *paho.Publish, 8)
		c := paho.NewClient(paho.ClientConfig{Conn: conn, OnPublishReceived: []func(paho.PublishReceived) (bool, error){
			func(r paho.PublishReceived) (bool, error) { inbox <- r.Packet; return true, nil },
		}})
		_, err = c.Connect(ctx, &paho.Connect{CleanStart: true, KeepAlive: 60})
		equal(s, "connecting", err, nil)
		_, err = c.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: s.topic("+"), QoS: 2}}})
		equal(s, "subscribing", err, nil)
		sent := &paho.PublishProperties{CorrelationData: []byte{0, 0xFF}, User: paho.UserProperties{{Key: "k", Value: "v"}}}
		for qos := range byte(3) {
			_, err = c.Publish(ctx, &paho.Publish{Topic: topic, QoS: qos, Payload: []byte("hello"), Properties: sent})
			equal(s, "publishing", err, nil)
			m := next(s, inbox)
			equal(s, "message", []any{m.Topic, m.QoS, string(m.Payload)}, []any{topic, qos, "hello"})
			equal(s, "properties", []any{m.Properties.CorrelationData, m.Properties.User}, []any{sent.CorrelationData, sent.User})
		}
		equal(s, "disconnecting", c.Disconnect(&paho.Disconnect{}), nil)
	}},
	{"mosquitto_sub gets what mosquitto_pub retained", both, func(s *scene) {
		for qos := range 3 {
			topic, q := s.topic(fmt.Sprint(qos)), fmt.Sprint(qos)
			watcher := s.subscriber(topic, 0)
			s.tool("mosquitto_pub", "-t", topic, "-q", q, "-r", "-m", "hello")
			watcher.Take(topic, "hello", 0)
			got := s.tool("mosquitto_sub", "-t", topic, "-q", "2", "-C", "1", "-F", "%t %q %r %p")
			equal(s, "output", got, topic+" "+q+" 1 hello\n")
		}
	}},
	{"mosquitto_sub finds the properties of mosquitto_pub in its queue", only5, func(s *scene) {
		session := []string{"-t", s.topic("+"), "-q", "1", "-c", "-i", unique("client")}
		s.tool("mosquitto_sub", append(session, "-E")...)
		s.tool("mosquitto_pub", "-t", s.topic("a"), "-q", "1", "-m", "hello",
			"-D", "publish", "user-property", "k", "v", "-D", "publish", "content-type", "text/plain")
		equal(s, "output", s.tool("mosquitto_sub", append(session, "-C", "1", "-F", "%p %P %C")...), "hello k:v text/plain\n")
	}},
}

// tool runs one of Mosquitto's clients to its end and returns what it printed.
func (s *scene) tool(name string, args ...string) string {
	s.Helper()
	host, port, _ := net.SplitHostPort(s.addr)
	version := map[mqtttest.Version]string{mqtttest.V311: "mqttv311", mqtttest.V5: "mqttv5"}[s.version]
	p := testserver.Start(s.T, s.TempDir(), testserver.Program(s.T, name), slices.Concat([]string{"-h", host, "-p", port, "-V", version}, args)...)
	equal(s, name+"'s exit code", p.Wait(), 0)
	return p.Output()
}

func (s *scene) finish(token paho311.Token) {
	s.Helper()
	next(s, token.Done())
	equal(s, "error", token.Error(), nil)
}

func next[T any](s *scene, c <-chan T) (value T) {
	s.Helper()
	select {
	case value = <-c:
	case <-time.After(patience):
		s.Fatal("gave up waiting for the client")
	}
	return value
}
