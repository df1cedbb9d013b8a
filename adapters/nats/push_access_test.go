package nats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/config"
	. "github.com/weirmq/weir/internal/testkit/accesstest"
)

// delivered is an inbox that loggedIn does not rewrite.
const delivered = "_INBOX.deliveries0123456789"

func expectText(t *testing.T, got, want string, has bool) {
	t.Helper()
	if strings.Contains(got, want) != has {
		t.Fatalf("having %q is %v in:\n%s", want, !has, got)
	}
}

// session is a client that stays logged in. It returns what it has received by the end of its operations.
type session func(operations ...string) string

func sessionOf(t *testing.T, b *adaptertest.Broker, role string) session {
	c, own := loggedIn(t, b, role)
	return func(operations ...string) string {
		for i := range operations {
			operations[i] = own(operations[i])
		}
		return c.flush(operations...)
	}
}

func TestPushStaysWithinRights(t *testing.T) {
	b := guarded(t)
	worker, manager, reader, outsider := sessionOf(t, b, "consumer"), sessionOf(t, b, "manager"), sessionOf(t, b, "reader"), sessionOf(t, b, "outsider")
	publisher := sessionOf(t, b, "publisher")
	create := func(name, config, to string) string {
		return consumer("CONSUMER.CREATE.s."+name, config+`"deliver_subject":"`+to+`"`)
	}
	const durable = `"durable_name":"c","ack_policy":"explicit","deliver_group":"q",`
	expectText(t, worker(create("c", durable, "other.commands")), "may not publish", true)
	expectText(t, reader(create("c", durable, delivered)), "may not consume", true)
	expectText(t, worker(create("c", durable, delivered)), "error", false)

	// Others can learn the subject. They can neither take the messages, keep workers out, nor send them anything.
	outsider("SUB " + delivered + " q 2")
	publisher("PUB s.a 5\r\nfirst")
	expectText(t, worker(api("CONSUMER.INFO.s.c", "")), "push_bound", false)
	expectText(t, worker("SUB "+delivered+" q 2")+worker(), "first", true)
	expectText(t, reader("PUB "+delivered+" 6\r\nforged"), "Permissions Violation", true)
	expectText(t, reader(create("v", "", delivered)), "may not publish", true)
	expectText(t, manager("SUB "+delivered+" q 2"), "Violation", false)

	next := *b.Config()
	next.Users = slices.Clone(next.Users)
	next.Users[slices.IndexFunc(next.Users, func(u config.User) bool { return u.Name == "consumer" })].Streams.Consume = nil
	equal(t, b.Reload(t.Context(), &next), nil)
	publisher("PUB s.a 1\r\n1", "PUB s.a 1\r\n2", "PUB s.a 1\r\n3")
	b.Until("s", func(tx *broker.Tx) bool { g, _ := tx.Group("s", "c"); return g.Lag == 0 })
	equal(t, strings.Count(manager(), "MSG s.a"), 3)
	equal(t, worker()+outsider(), "")

	// An ordered consumer needs only Read, and is its user's alone.
	outsider("SUB " + delivered + "ordered 3")
	expectText(t, reader(create("v", "", delivered+"ordered")), "error", false)
	expectText(t, reader("SUB "+delivered+"ordered 3")+reader(), "first", true)
	equal(t, outsider(), "")
}

func TestObserversSeeWhatTheirRightsAllow(t *testing.T) {
	t.Parallel()
	users := Users
	for name, streams := range map[string]string{"watcher": "s", "neighbour": "other"} {
		users += fmt.Sprintf("  - {name: %s, password: %s, streams: {read: [%s]}, subjects: {read: [$JS.>]}}\n", name, Password, streams)
	}
	b := adaptertest.Start(t, "adapters: ["+testItem+"]\nstreams: {s: {subjects: [s.>], groups: {g: {}}}}"+users, Type)
	watcher, neighbour, admin := sessionOf(t, b, "watcher"), sessionOf(t, b, "neighbour"), sessionOf(t, b, "admin")
	worker, outsider := sessionOf(t, b, "consumer"), sessionOf(t, b, "outsider")
	for _, observer := range []session{watcher, neighbour, admin} {
		observer("SUB $JS.> 2")
	}
	outsider("SUB > 2", api("STREAM.INFO.s", "smuggled"), request("$JS.ACK.s.g.1.1.1.1000000.0", "smuggled"))
	admin("PUB s.a 3\r\njob")
	got := worker(api("CONSUMER.MSG.NEXT.s.g", ""), api("STREAM.NAMES", ""))
	ack := strings.Fields(got[strings.Index(got, "$JS.ACK."):])[0]
	worker(request(ack, "+TERM"))

	seen := watcher()
	for text, has := range map[string]bool{
		"MSG.NEXT.s.g": true, "+TERM": true, "MSG_TERMINATED.s.g": true, "STREAM.NAMES": false, "_INBOX": false, "smuggled": false, "job": false,
	} {
		expectText(t, seen, text, has)
	}
	expectText(t, admin(), "STREAM.NAMES 2 "+inbox+"consumer", true)
	equal(t, neighbour()+outsider(), "")
}

func TestAShortInboxGetsOnlyItsUsersAnswers(t *testing.T) {
	b := guarded(t)
	publisher, outsider, admin := sessionOf(t, b, "publisher"), sessionOf(t, b, "outsider"), sessionOf(t, b, "admin")
	equal(t, publisher("SUB _INBOX.abc123.* 2")+outsider("SUB _INBOX.abc123.* 2"), "")
	admin("PUB _INBOX.abc123.x 6\r\nsecret")
	got := publisher("PUB s.a _INBOX.abc123.x 0\r\n")
	expectText(t, got, `"seq":1`, true)
	expectText(t, got, "secret", false)
	equal(t, outsider(), "")
}

func TestPushStopsWhenItsSubjectIsTakenFromTheUserWhoSetIt(t *testing.T) {
	t.Parallel()
	app := fmt.Sprintf("  - {name: app, password: %s, streams: {manage: [s]}, subjects: {write: [commands]}}\n", Password)
	b := adaptertest.Start(t, "adapters: ["+testItem+"]\nstreams: {s: {subjects: [s.>], groups: {g: {}}}}"+Users+app, Type)
	setter, admin := sessionOf(t, b, "app"), sessionOf(t, b, "admin")
	expectText(t, setter(consumer("CONSUMER.CREATE.s.g", `"durable_name":"g","ack_policy":"explicit","deliver_subject":"commands"`)), "error", false)
	expectText(t, setter(consumer("CONSUMER.CREATE.s.c", `"durable_name":"c","deliver_subject":"commands"`)), "error", false)
	admin("SUB commands 2")
	before := *b.Config()
	narrowed, removed := before, before
	narrowed.Users, removed.Users = slices.Clone(before.Users), before.Users[:len(before.Users)-1]
	narrowed.Users[len(narrowed.Users)-1].Subjects.Write = nil
	info := api("CONSUMER.INFO.s.g", "")

	equal(t, b.Reload(t.Context(), &narrowed), nil)
	got := admin("PUB s.a 3\r\njob", info)
	expectText(t, got, "MSG s.a", false)
	expectText(t, got, "push_bound", false)

	// A user who is gone can send nothing more, and production must not stop with it.
	equal(t, b.Reload(t.Context(), &removed), nil)
	equal(t, strings.Count(admin(info, api("CONSUMER.INFO.s.c", "")), "MSG s.a"), 2)
}

func TestAnInboxBelongsToWhoeverMadeItADeliverSubject(t *testing.T) {
	b := guarded(t)
	worker, manager := sessionOf(t, b, "consumer"), sessionOf(t, b, "manager")
	create := func(name, to string) string {
		return consumer("CONSUMER.CREATE.s."+name, `"durable_name":"`+name+`","deliver_subject":"`+to+`"`)
	}
	expectText(t, worker(create("c", delivered+"first"))+manager(create("c", delivered)), "error", false)
	expectText(t, worker(create("d", delivered)), "may not publish", true)
	expectText(t, manager(create("d", delivered)), "error", false)
}
