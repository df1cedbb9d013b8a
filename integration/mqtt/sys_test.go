package mqtt

import (
	"regexp"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// sysTree returns the figures that a new subscriber gets, without their common prefix.
func sysTree(t *testing.T, addr string) map[string]string {
	c := mqtttest.Connect(t, addr, mqtttest.Options{ClientID: "watcher"})
	defer c.Disconnect()
	c.Subscribe("$SYS/#", 0)
	tree := map[string]string{}
	for _, m := range c.Drain() {
		tree[strings.TrimPrefix(m.Topic, "$SYS/broker/")] = string(m.Payload)
	}
	return tree
}

func TestSysTreeIsLikeMosquittos(t *testing.T) {
	testserver.SkipIfShort(t)
	weir, mosquitto := servers[0].start(t), testserver.StartMosquitto(t, "persistence false", "sys_interval 1").Addr
	watchers := map[string]*mqtttest.Conn{}
	for _, addr := range []string{weir, mosquitto} {
		away := mqtttest.Connect(t, addr, mqtttest.Options{ClientID: "away", SessionExpiry: 3600})
		away.Subscribe("a", 1)
		away.Subscribe("$share/g/b", 1)
		away.Disconnect()
		c := mqtttest.Connect(t, addr, mqtttest.Options{ClientID: "publisher"})
		c.Publish("a", "12345", 1)
		c.Publish("nobody", "123", 2)
		c.Subscribe("$SYS/broker/publish/bytes/received", 0)
		watchers[addr] = c
	}
	for string(watchers[mosquitto].ReceivePublish().Payload) != "8" { // Mosquitto reads its figures once a second
	}
	got, want := sysTree(t, weir), sysTree(t, mosquitto)

	number := regexp.MustCompile(`\d+`)
	for name, text := range want {
		if name != "version" && number.ReplaceAllString(got[name], "N") != number.ReplaceAllString(text, "N") {
			t.Errorf("%s: got %q, want something like %q", name, got[name], text)
		}
	}
	if len(want) < 50 || len(strings.Fields(got["version"])) != len(strings.Fields(want["version"])) {
		t.Errorf("Mosquitto has %d topics and the version %q, and Weir the version %q", len(want), want["version"], got["version"])
	}
	for _, name := range []string{
		"clients/disconnected", "shared_subscriptions/count", "publish/messages/received", "publish/bytes/received", "publish/messages/dropped",
	} {
		if got[name] != want[name] {
			t.Errorf("%s: got %q, want %q", name, got[name], want[name])
		}
	}
}
