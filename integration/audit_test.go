package integration

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/mqtttest"
)

func TestEveryAdministrativeChangeIsLoggedOnce(t *testing.T) {
	t.Parallel()
	w := startWeir(t, `
adapters:
  - {type: resp, listen: "127.0.0.1:0"}
  - {type: websocket, listen: "127.0.0.1:0"}
  - {type: mqtt, listen: "127.0.0.1:0"}
  - {type: nats, listen: "127.0.0.1:0"}
  - {type: admin, listen: "127.0.0.1:0"}
streams: {declared: {groups: {g: {}}}}
users: [{name: ann, password: a long password, admin: true}, {name: bob, password: a long password, streams: {read: [s]}}]
`)
	const password = "a long password"
	redis := w.dial()
	redis.Do("AUTH", "bob", password)
	redis.Do("DEL", "declared") // refused
	redis.Do("AUTH", "ann", password)
	for _, command := range []string{
		"XADD s 1-1 a b", "XADD s 2-1 a b", "XGROUP CREATE s g 0", "XGROUP CREATE s g 0", "XREADGROUP GROUP g c STREAMS s >", "XACK s g 1-1",
		"XGROUP DELCONSUMER s g c", "XTRIM s MAXLEN 1", "XTRIM s MAXLEN 1", "XDEL s 2-1", "WEIR.RETENTION SET s max_entries 5", "DEL missing",
	} {
		redis.Do(strings.Fields(command)...)
	}

	socket, _, err := websocket.DefaultDialer.Dial("ws://"+w.addr("websocket")+"/ws", nil) //nolint:bodyclose // the library has closed it
	must(t, err)
	defer socket.Close()
	for _, request := range []string{
		`{"op":"auth","ref":1,"user":"ann","password":"` + password + `"}`, `{"op":"policy","ref":2,"stream":"s","group":"g","set":{"max_pending":3}}`,
	} {
		must(t, socket.WriteMessage(websocket.TextMessage, []byte(request)))
		for frame := (socketFrame{}); frame.Op != "ok"; {
			must(t, socket.ReadJSON(&frame))
		}
	}

	nc, err := nats.Connect(w.addr("nats"), nats.UserInfo("ann", password))
	must(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	must(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "n", Subjects: []string{"n.>"}})
	must(t, err)
	_, err = js.CreateConsumer(t.Context(), "n", jetstream.ConsumerConfig{Durable: "pulls"})
	must(t, err)
	must(t, js.DeleteConsumer(t.Context(), "n", "pulls"))
	device := mqtttest.Connect(t, w.addr("mqtt"), mqtttest.Options{ClientID: "m", Username: "ann", Password: password})
	device.Subscribe("$share/workers/n/#", 1)
	device.Unsubscribe("$share/workers/n/#")

	for _, call := range []string{"POST /s/groups/g/pause", "DELETE /s"} {
		method, path, _ := strings.Cut(call, " ")
		request, _ := http.NewRequest(method, "http://"+w.addr("admin")+"/api/v1/streams"+path, nil)
		request.SetBasicAuth("ann", password)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		must(t, response.Body.Close())
	}
	redis.Expect("FLUSHALL", "+OK")
	stopCleanly(t, w)

	var got []string
	for _, line := range regexp.MustCompile(`"administrative change" (.*)`).FindAllStringSubmatch(w.Output(), -1) {
		got = append(got, regexp.MustCompile(`^user=ann address=127\.0\.0\.1:\d+ action=`).ReplaceAllString(line[1], ""))
	}
	expectEqual(t, "the log", strings.Join(got, "\n"), `"created the group" stream=s group=g
"deleted a consumer with its pending entries" stream=s group=g consumer=c
"trimmed the stream" stream=s entries=1
"deleted entries" stream=s first=2-1 ids=1
"set the stream's retention" stream=s retention="max_entries=5"
"set the group's policy" stream=s group=g policy="max_pending=3"
"created the stream, set the stream's subjects, set the protocol's own settings, set the stream's idempotency" stream=n subjects=[n.>]
"created the group, set the group's policy" stream=n group=pulls policy="ack_wait=30000 max_pending=1000"
"deleted the group" stream=n group=pulls
"created the group" stream=n group=workers
"paused the group" stream=s group=g
"deleted the stream" stream=s entries=0
"deleted all streams"`)
}
