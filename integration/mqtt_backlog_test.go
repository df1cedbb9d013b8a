package integration

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func (w *weir) connectMQTT() *mqtttest.Conn {
	w.t.Helper()
	return mqtttest.Connect(w.t, w.addr("mqtt"), mqtttest.Options{})
}

func TestMessagesInFlightSurviveAKill(t *testing.T) {
	t.Parallel()
	w := startWeir(t, withMQTT)
	member, exact, p := w.connectMQTT(), w.connectMQTT(), w.connectMQTT()
	member.Subscribe("$share/workers/jobs", 1)
	exact.Subscribe("$share/exact/jobs", 2)
	devices := []*mqtttest.Conn{w.resumeMQTT("0"), w.resumeMQTT("1")}
	for _, c := range devices {
		c.Subscribe("jobs", 2)
	}
	var sent []*mqtttest.Message
	for i := range 10 {
		p.Publish("jobs", strconv.Itoa(i), 2)
		member.ExpectPublish("jobs", strconv.Itoa(i), 1)
		exact.ExpectPublish("jobs", strconv.Itoa(i), 2)
		sent = append(sent, devices[0].ExpectPublish("jobs", strconv.Itoa(i), 2))
	}
	devices[0].Record(sent[3].PacketID)
	w.Kill()
	w.start()

	member, exact = w.connectMQTT(), w.connectMQTT()
	member.Subscribe("$share/workers/jobs", 1)
	first, second := w.resumeMQTT("0"), w.resumeMQTT("1")
	expectEqual(t, "the PUBREL", mqtttest.Expect[*packets.Pubrel](first).PacketID, sent[3].PacketID)
	for i := range 10 {
		member.Take("jobs", strconv.Itoa(i), 1)
		if second.Take("jobs", strconv.Itoa(i), 2); i != 3 {
			expectEqual(t, "the packet ID", first.Take("jobs", strconv.Itoa(i), 2).PacketID, sent[i].PacketID)
		}
	}
	// What went out at QoS 2 may not go to another member.
	exact.Subscribe("$share/exact/jobs", 2)
	exact.ExpectNoMore(w.connectMQTT(), "jobs", 2)
	expectEqual(t, "the count", infoNumber(t, w.dial(), "mqtt_abandoned_messages"), 10)
}

func TestLargestBacklogsAreShown(t *testing.T) {
	t.Parallel()
	w := startWeir(t, strings.Replace(withMQTT, "[", `[{type: admin, listen: "127.0.0.1:0"}, `, 1))
	p := w.connectMQTT()
	for i := range 30 {
		c := w.resumeMQTT(fmt.Sprint("device-", i))
		c.Subscribe("news", 1)
		c.Disconnect()
		p.Publish("news", "", 1)
	}
	response, err := http.Get("http://" + w.addr("admin") + "/metrics")
	must(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	must(t, err)
	expectContains(t, string(metrics), `weir_backlogs{kind="mqtt_session"} 30`, `weir_backlogs{kind="mqtt_share"} 0`,
		`weir_backlog_messages{kind="mqtt_session",name="device-0"} 30`, `weir_backlog_messages{kind="mqtt_session",name="(other)"} 55`)
	expectEqual(t, "the series", strings.Count(string(metrics), `weir_backlog_bytes{kind="mqtt_session"`), 21)
	redis := w.dial()
	expectEqual(t, "the largest in INFO", infoNumber(t, redis, "mqtt_session_largest_backlog_messages"), 30)
	expectEqual(t, "the sum in INFO", infoNumber(t, redis, "mqtt_session_backlog_messages"), 465)
}

func TestWillsAndRetainedMessagesWaitForRoomOnTheDisk(t *testing.T) {
	t.Parallel()
	w := startWeir(t, withMQTT+"limits: {min_free_disk: 1000TB}")
	mqtttest.Connect(t, w.addr("mqtt"), mqtttest.Options{Will: &packets.Publish{Topic: "orders/gone", Payload: []byte("w"), QoS: 1, Retain: true}}).Drop()
	c := w.resumeMQTT("device")
	c.Subscribe("orders/#", 1)
	c.ExpectQuiet()
	w.Kill()
	must(t, os.WriteFile(filepath.Join(w.dir, "broker.yaml"), []byte(withMQTT), 0o600))
	w.start()
	c = w.resumeMQTT("device")
	first, second := c.Take("orders/gone", "w", 1), c.Take("orders/gone", "w", 1)
	expectEqual(t, "one retained and one live", first.Retain, !second.Retain)
	w.dial().Expect("XLEN orders", ":1")
}

func TestMosquittoSubAtQoS0LeavesAGroupAlone(t *testing.T) {
	t.Parallel()
	w := startWeir(t, withMQTT)
	redis := w.dial()
	redis.Do("XADD", "orders", "*", "data", "waiting")
	host, port, _ := strings.Cut(w.addr("mqtt"), ":")
	sub := testserver.Start(t, t.TempDir(), testserver.Program(t, "mosquitto_sub"), "-h", host, "-p", port, "-C", "1", "-t", "$share/billing/orders/#")
	w.AwaitOutput("subscribe at QoS 1")
	redis.Do("XADD", "orders", "*", "_subject", "orders.eu", "data", "live")
	sub.Wait()
	expectEqual(t, "what it got", sub.Output(), "live\n")
	expectContains(t, redis.Do("XREADGROUP", "GROUP", "billing", "redis", "STREAMS", "orders", ">").String(), "waiting", "live")
}

func TestMosquittoBridgesToWeirWithoutAnEcho(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]string{"by default": "", "over MQTT 3.1": "bridge_protocol_version mqttv31"} {
		t.Run(name, func(t *testing.T) {
			w := startWeir(t, withMQTT)
			here := w.connectMQTT()
			here.Subscribe("plain/#", 1)
			state := w.connectMQTT()
			state.Subscribe("$SYS/broker/connection/+/state", 1)
			m := testserver.StartMosquitto(t, "connection weir", "address "+w.addr("mqtt"), "topic plain/# both 1", setting)
			expectEqual(t, "the bridge's state", string(state.ReceivePublish().Payload), "1")
			there := mqtttest.Connect(t, m.Addr, mqtttest.Options{})
			there.SubscribeWith(packets.SubOptions{Topic: "plain/#", QoS: 1, RetainAsPublished: true}, 0)

			// An echo of each message would come before the answer to it.
			for range 2 {
				there.Publish("plain/there", "", 1)
				there.Take("plain/there", "", 1)
				here.Take("plain/there", "", 1)
				here.PublishPacket(&packets.Publish{Topic: "plain/here", Payload: []byte("kept"), QoS: 1, Retain: true})
				here.Take("plain/here", "kept", 1)
				expectEqual(t, "RETAIN", there.Take("plain/here", "kept", 1).Retain, true)
			}
		})
	}
}
