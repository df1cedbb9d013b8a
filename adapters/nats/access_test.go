package nats

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/adapters/nats/internal/jetstream"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/core"
	. "github.com/weirmq/weir/internal/testkit/accesstest"
)

const inbox = "_INBOX.0123456789abcdefghijkl"

func request(subject, body string) string {
	return fmt.Sprintf("PUB %s %s %d\r\n%s", subject, inbox, len(body), body)
}

func api(path, body string) string { return request("$JS.API."+path, body) }

func consumer(path, config string) string {
	return api(path, `{"stream_name":"s","config":{`+config+`}}`)
}

var rights = map[string][]string{
	AllUsers: {
		"PING", "PONG", "UNSUB 9", "SUB " + inbox + ".* 2", "PUB " + inbox + " 0\r\n", api("INFO", ""), api("STREAM.LIST", ""), api("STREAM.NAMES", ""),
	},
	Subscribers:           {"SUB s.a 2", "SUB s.* queue 2"},
	"subscriber outsider": {"SUB > 2"},
	Publishers:            {"PUB s.a 0\r\n", request("s.a", ""), "HPUB s.a 12 12\r\nNATS/1.0\r\n\r\n"},
	Describers: {
		api("STREAM.INFO.s", ""), api("CONSUMER.INFO.s.g", ""), api("CONSUMER.LIST.s", ""), api("CONSUMER.NAMES.s", ""),
		api("STREAM.CREATE.s", `{"name":"s"}`), api("STREAM.UPDATE.s", `{"name":"s"}`), // which change nothing
	},
	Readers:          {api("STREAM.MSG.GET.s", `{"seq":1}`), api("STREAM.INFO.s", `{"subjects_filter":">"}`), api("DIRECT.GET.s.s.a", "")},
	Describers + " ": {consumer("CONSUMER.CREATE.s", `"ack_policy":"none"`)}, // an ordered consumer
	Consumers: {
		consumer("CONSUMER.DURABLE.CREATE.s.new", `"durable_name":"new"`), consumer("CONSUMER.CREATE.s", `"ack_policy":"explicit"`),
		consumer("CONSUMER.CREATE.s.g", `"durable_name":"g","ack_policy":"explicit"`), api("CONSUMER.MSG.NEXT.s.g", `{"no_wait":true}`),
		request("$JS.ACK.s.g.1.1.1.1000000.0", "+ACK"), request("$JS.ACK.s.g.1.1.1.1000000.0", "-NAK"),
		request("$JS.ACK.s.g.1.1.1.1000000.0", "+TERM"), request("$JS.ACK._.1-0.s.g.1.1.1.1.0", "+WPI"),
	},
	Managers: {
		api("STREAM.UPDATE.s", `{"name":"s","max_msgs":5}`), api("STREAM.DELETE.s", ""), api("STREAM.PURGE.s", ""),
		api("STREAM.MSG.DELETE.s", `{"seq":1,"no_erase":true}`), api("CONSUMER.DELETE.s.g", ""),
		api("CONSUMER.PAUSE.s.g", `{"pause_until":"2200-01-01T00:00:00Z"}`), api("CONSUMER.PAUSE.s.g", ""), api("CONSUMER.RESET.s.g", ""),
		consumer("CONSUMER.CREATE.s.g", `"durable_name":"g","ack_policy":"explicit","max_deliver":1`),
	},
	Admins: {
		api("STREAM.CREATE.s2", `{"name":"s2","subjects":["secret.>"]}`), api("STREAM.UPDATE.s", `{"name":"s","subjects":["s.>","other.>"]}`),
		"SUB _INBOX.> 2", "SUB _INBOX.*.* 2", "PUB _INBOX.guessable 0\r\n",
	},
}

func guarded(t *testing.T) *adaptertest.Broker {
	t.Parallel()
	return adaptertest.Start(t, "adapters: ["+testItem+"]\nstreams: {s: {subjects: [s.>], groups: {g: {}}}}"+Users, Type)
}

func TestRights(t *testing.T) {
	b := guarded(t)
	var all []string
	for allowed, operations := range rights {
		for _, operation := range operations {
			Try(t, operation, allowed, func(role string) bool {
				b.Must(func(tx *broker.Tx) error { tx.DeleteAllStreams(); return nil })
				socket := must(net.Dial("tcp", b.Addr()))(t)
				defer socket.Close()
				own := inbox + role // the role before may hold its own for a moment yet
				if role != Stranger {
					must(fmt.Fprintf(socket, `CONNECT {"verbose":false,"headers":true,"user":%q,"pass":%q}`+"\r\nSUB %s 1\r\n", role, Password, own))(t)
				}
				must(fmt.Fprint(socket, strings.ReplaceAll(operation, inbox, own), "\r\nPING\r\n"))(t)
				for lines := bufio.NewScanner(socket); lines.Scan() && lines.Text() != "PONG"; {
					if strings.Contains(strings.ToLower(lines.Text()), " violation") {
						return true
					}
				}
				return false
			})
		}
		all = append(all, operations...)
	}
	Complete(t, append(jetstream.Requests(), "CONSUMER.MSG.NEXT"), func(path string) bool {
		return slices.ContainsFunc(all, func(operation string) bool { return strings.HasPrefix(operation, "PUB $JS.API."+path) })
	})
}

func TestWhatAConsumerDeliversIsForItsUserAlone(t *testing.T) {
	b := guarded(t)
	connect := func(role string) (*nats.Conn, js.JetStream) {
		nc := must(nats.Connect(b.Addr(), nats.UserInfo(role, Password), nats.NoReconnect()))(t)
		t.Cleanup(nc.Close)
		return nc, must(js.New(nc))(t)
	}
	admin, _ := connect("admin")
	_, publisher := connect("publisher")
	_, worker := connect("consumer")
	must(publisher.Publish(t.Context(), "s.a", []byte("job")))(t)
	b.Must(func(tx *broker.Tx) error { return tx.CreateGroup("secret", "g", core.GroupOptions{MakeStream: true}) })
	b.Must(func(tx *broker.Tx) error { return tx.CreateStream("other") })
	everything := must(admin.SubscribeSync(">"))(t)
	equal(t, admin.Flush(), nil)

	m := must(must(worker.CreateOrUpdateConsumer(t.Context(), "s", js.ConsumerConfig{Durable: "g"}))(t).Next())(t)
	equal(t, m.DoubleAck(t.Context()), nil)
	_, outsider := connect("outsider")
	var names []string
	for name := range outsider.StreamNames(t.Context()).Name() {
		names = append(names, name)
	}
	equal(t, names, []string{"other"})
	equal(t, admin.Publish("marker", nil), nil)
	for m := must(everything.NextMsg(patience))(t); m.Subject != "marker"; m = must(everything.NextMsg(patience))(t) {
		equal(t, strings.HasPrefix(m.Subject, "$JS."), true) // an admin sees the requests, and none of the answers
	}
}

func TestInboxAndConsumerNameCannotBeTakenFromOthers(t *testing.T) {
	b := guarded(t)
	refusals := make(chan error, 1)
	connect := func(role string) (*nats.Conn, js.JetStream) {
		nc := must(nats.Connect(b.Addr(), nats.UserInfo(role, Password), nats.NoReconnect(),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })))(t)
		t.Cleanup(nc.Close)
		return nc, must(js.New(nc))(t)
	}
	own, worker := connect("consumer")
	other, reader := connect("reader")
	must(own.SubscribeSync(inbox + ".*"))(t)
	equal(t, own.Flush(), nil)
	must(other.SubscribeSync(inbox + ".>"))(t)
	equal(t, errors.Is(<-refusals, nats.ErrPermissionViolation), true)

	must(reader.CreateConsumer(t.Context(), "s", js.ConsumerConfig{Name: "workers", AckPolicy: js.AckNonePolicy, InactiveThreshold: time.Hour}))(t)
	must(worker.CreateOrUpdateConsumer(t.Context(), "s", js.ConsumerConfig{Durable: "workers"}))(t)
	equal(t, codeOf(0, reader.DeleteConsumer(t.Context(), "s", "workers")), 10003)
}

func loggedIn(t *testing.T, b *adaptertest.Broker, role string) (_ *textClient, own func(operation string) string) {
	c := dialText(t, b.Addr())
	c.flush(fmt.Sprintf(`CONNECT {"verbose":false,"headers":true,"user":%q,"pass":%q}`, role, Password), "SUB "+inbox+role+" 1")
	return c, func(operation string) string { return strings.ReplaceAll(operation, inbox, inbox+role) }
}

func TestAnswersNeedOnlyTheRightOfTheRequest(t *testing.T) {
	b := guarded(t)
	withHeader := func(header string) string {
		block := "NATS/1.0\r\n" + header + "\r\n\r\n"
		return fmt.Sprintf("HPUB s.a %s %d %[2]d\r\n%s", inbox, len(block), block)
	}
	for _, step := range []struct{ role, operation, want string }{
		{"manager", api("STREAM.UPDATE.s", `{"name":"s","max_msg_size":100}`), `"max_msg_size":100`},
		{"publisher", request("s.a", strings.Repeat("x", 101)), `"err_code":10054`},
		{"publisher", withHeader("Nats-Msg-Id: a"), `"seq":1}`},
		{"publisher", withHeader("Nats-Msg-Id: a"), `"seq":1,"duplicate":true`},
		{"publisher", withHeader("Nats-Expected-Last-Msg-Id: a"), `"seq":2}`},
		{"publisher", withHeader("Nats-Expected-Last-Subject-Sequence: 2"), `"seq":3}`},
		{"manager", api("STREAM.MSG.DELETE.s", `{"seq":2,"no_erase":true}`), `"success":true`},
		{"consumer", api("STREAM.INFO.s", `{"deleted_details":true}`), `"deleted":[2]`},
		{"consumer", consumer("CONSUMER.CREATE.s.c", `"ack_policy":"explicit","deliver_policy":"last","max_deliver":7`), `"max_deliver":7`},
		{"consumer", api("CONSUMER.MSG.NEXT.s.c", ""), "$JS.ACK.s.c.1.3.1."},
		{"consumer", api("CONSUMER.INFO.s.c", ""), `"delivered":{"consumer_seq":1,`},
		{"consumer", api("CONSUMER.DELETE.s.c", ""), `"success":true`},
		{"consumer", consumer("CONSUMER.CREATE.s.v", `"inactive_threshold":60000000000`), `"num_pending":2`},
		{"consumer", api("CONSUMER.MSG.NEXT.s.v", ""), "$JS.ACK.s.v.1.1.1."},
	} {
		c, own := loggedIn(t, b, step.role)
		if got := c.flush(own(step.operation)); !strings.Contains(got, step.want) {
			t.Fatalf("%s as %s: got %s, want %s", step.operation, step.role, got, step.want)
		}
		c.flush("UNSUB 1")
	}
}

func TestEachPullIsCheckedForItsOwnUser(t *testing.T) {
	b := guarded(t)
	pull := api("CONSUMER.MSG.NEXT.s.g", "")
	first, own := loggedIn(t, b, "consumer")
	equal(t, first.flush(own(pull)), "")
	second, own := loggedIn(t, b, "manager")
	equal(t, second.flush(own(pull)), "")
	outsider, own := loggedIn(t, b, "outsider")
	equal(t, strings.Contains(outsider.flush(own(pull)), "403"), true)

	next := *b.Config()
	next.Users = slices.Clone(next.Users)
	next.Users[slices.IndexFunc(next.Users, func(u config.User) bool { return u.Name == "consumer" })].Streams.Consume = nil
	equal(t, b.Reload(t.Context(), &next), nil)
	publisher, _ := loggedIn(t, b, "publisher")
	publisher.flush("PUB s.a 3\r\njob")
	equal(t, strings.Contains(first.flush(), "403 Permissions Violation"), true)
	equal(t, strings.Contains(second.flush(), "job"), true)
}
