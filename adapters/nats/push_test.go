package nats

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// pushBilling makes the declared group billing deliver to the subject "in", and to a queue group unless that is "".
func (s *site) pushBilling(queue string) jetstream.PushConsumer {
	s.t.Helper()
	return must(s.js.UpdatePushConsumer(s.ctx, "orders", jetstream.ConsumerConfig{Durable: "billing", DeliverSubject: "in", DeliverGroup: queue}))(s.t)
}

func (s *site) listen(subject, queue string) *nats.Subscription {
	sub := must(s.nc.QueueSubscribeSync(subject, queue))(s.t)
	equal(s.t, s.nc.Flush(), nil)
	return sub
}

func (s *site) hear(sub *nats.Subscription, payload string) *nats.Msg {
	s.t.Helper()
	m := must(sub.NextMsg(patience))(s.t)
	equal(s.t, string(m.Data), payload)
	return m
}

func TestADeclaredGroupIsPushedAndShared(t *testing.T) {
	s := orders(t, "ack_wait: 1h")
	waiting := dialText(t, s.Addr())
	waiting.flush(plainConnect, "SUB pulled 1", "PUB $JS.API.CONSUMER.MSG.NEXT.orders.billing pulled 0\r\n")
	s.pushBilling("")
	waiting.until("NATS/1.0 409 Consumer is push based")

	s.restart()
	sub := s.listen("in", "")
	member := must(s.Join(s.ctx, broker.MemberOptions{Stream: "orders", Group: "billing", Window: 1}))(t)
	defer member.Leave()
	s.add("orders", core.ID{}, "data", "1")
	equal(t, s.hear(sub, "1").AckSync(), nil)
	equal(t, sub.Unsubscribe(), nil)
	equal(t, s.nc.Flush(), nil)
	s.add("orders", core.ID{}, "data", "2")
	equal(t, string(broker.MessageOf("orders", must(member.Next(s.ctx))(t)[0].Entry).Payload), "2")

	s.add("orders", core.ID{}, "data", "3")
	s.next(must(s.js.UpdateConsumer(s.ctx, "orders", jetstream.ConsumerConfig{Durable: "billing"}))(t), "3")
}

func TestPushedMessagesWaitForTheSync(t *testing.T) {
	s := orders(t, "")
	s.pushBilling("")
	s.add("orders", core.ID{}, "data", "1")
	hold := s.HoldSync()
	c := dialText(t, s.Addr())
	c.send(plainConnect, "SUB in 1")
	hold.Reached()
	hold.Fail()
	for c.lines.Scan() {
		equal(t, strings.HasPrefix(c.lines.Text(), "MSG"), false)
	}
}

func TestAnEphemeralPushConsumerSurvivesARestartUnlessItIsOrdered(t *testing.T) {
	s := orders(t, "")
	for name, ordered := range map[string]bool{"plain": false, "ordered": true} {
		must(s.js.CreatePushConsumer(s.ctx, "orders", jetstream.ConsumerConfig{
			Name: name, DeliverSubject: name, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: ordered, InactiveThreshold: time.Hour,
		}))(t)
	}
	s.restart()
	s.add("orders", core.ID{}, "data", "1")
	s.hear(s.listen("plain", ""), "1")
	equal(t, codeOf(s.js.PushConsumer(s.ctx, "orders", "ordered")), jetstream.JSErrCodeConsumerNotFound)
}

func TestNothingIsPushedPastTheEndOfASubscription(t *testing.T) {
	s := orders(t, "")
	s.pushBilling("q")
	s.Must(func(tx *broker.Tx) error { _, err := tx.SetPaused("orders", "billing", true); return err })
	for range 9 {
		s.add("orders", core.ID{}, "data", "job")
	}
	c := dialText(t, s.Addr())
	c.flush(plainConnect, "SUB in q 1", "UNSUB 1 1", "SUB in q 2", "UNSUB 2 4")
	must(s.js.ResumeConsumer(s.ctx, "orders", "billing"))(t)
	equal(t, strings.Count(c.flush(), "job"), 5)
	equal(t, []int64{int64(s.billing().Pending), s.billing().Lag}, []int64{5, 4})
}

// A member of a queue group that reads nothing is given a few MiB, is not dropped, and does not hold up the others.
func TestPushPassesByASlowSubscriber(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 80
	s, payload := orders(t, ""), strings.Repeat("x", 1<<20)
	for range n {
		s.add("orders", core.ID{}, "data", payload)
	}
	c := s.pushBilling("q")
	slow := must(net.Dial("tcp", s.Addr()))(t)
	defer slow.Close()
	must(fmt.Fprint(slow, "SUB in q 1\r\n"))(t)
	s.Until("orders", func(tx *broker.Tx) bool { g, _ := tx.Group("orders", "billing"); return g.Pending >= 4 })
	must(s.nc.QueueSubscribe("in", "q", func(m *nats.Msg) { _ = m.Ack() }))(t)
	testserver.Eventually(t, "the backlog", func() bool {
		info := must(c.Info(s.ctx))(t)
		return info.NumPending == 0 && info.NumAckPending < n/2
	})
	equal(t, ask(s, func(tx *broker.Tx) (int64, error) { return tx.Counters()["nats_slow_consumers"], nil }), 0)
}

func TestPauseAgreesWithTheOperators(t *testing.T) {
	s := orders(t, "")
	until := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	must(s.js.PauseConsumer(s.ctx, "orders", "billing", until))(t)
	s.restart()
	c := s.consumer("orders", "billing")
	equal(t, []any{s.billing().Paused, *c.CachedInfo().Config.PauseUntil}, []any{true, until})
	for _, paused := range []bool{true, false} {
		ask(s, func(tx *broker.Tx) (bool, error) { return tx.SetPaused("orders", "billing", paused) })
		info := must(c.Info(s.ctx))(t)
		equal(t, []any{info.Paused, info.Config.PauseUntil == nil}, []any{paused, true})
	}
}

func TestWaitingPullsAreToldOfAShutdown(t *testing.T) {
	s := orders(t, "")
	clients := []*textClient{dialText(t, s.Addr()), dialText(t, s.Addr())}
	for i, c := range clients {
		c.flush(plainConnect, fmt.Sprint("SUB in", i, " 1"), fmt.Sprint("PUB $JS.API.CONSUMER.MSG.NEXT.orders.billing in", i, " 0\r\n"))
	}
	s.restart()
	for _, c := range clients {
		c.until("NATS/1.0 409 Server Shutdown")
	}
}

func TestEveryWayOfGivingUpStoresOneAdvisoryInItsStep(t *testing.T) {
	s := start(t, `streams:
  orders: {groups: {billing: {max_deliveries: 1, dead_letter: dead}, audit: {max_deliveries: 1, ack_wait: 1ms}}}
  events: {subjects: [$JS.EVENT.>], groups: {g: {}}}`)
	id := func(ms uint64) []core.ID { return []core.ID{{Ms: ms}} }
	for ms := range uint64(5) {
		s.add("orders", id(ms + 1)[0], "data", "job")
	}
	stored := func(want string) {
		t.Helper()
		var got map[string]any
		last := ask(s, func(tx *broker.Tx) (core.Entry, error) { return tx.Last("events", nil) })
		m := broker.MessageOf("events", last)
		equal(t, json.Unmarshal(m.Payload, &got), nil)
		equal(t, fmt.Sprintln(last.Ordinal, strings.TrimPrefix(m.Subject, "$JS.EVENT.ADVISORY.CONSUMER."), got["stream_seq"], got["reason"]), want+"\n")
	}
	equal(t, s.next(s.consumer("orders", "billing"), "job").TermWithReason("over NATS"), nil)
	equal(t, s.nc.Flush(), nil)
	stored("1 MSG_TERMINATED.orders.billing 1 over NATS")

	ask(s, func(tx *broker.Tx) (any, error) { return tx.Read("orders", "billing", "w", core.ReadOptions{Count: 2}) })
	s.Must(func(tx *broker.Tx) error {
		_, err := tx.Nack("orders", "billing", "w", id(2), core.NackOptions{})
		tx.Step()
		if info, _ := tx.Stream("events"); info.NextOrdinal != 3 {
			t.Error("the step has ended without its advisory")
		}
		return err
	})
	stored("2 MAX_DELIVERIES.orders.billing 2 <nil>")
	ask(s, func(tx *broker.Tx) ([]core.ID, error) {
		return tx.Term("orders", "billing", "w", id(3), "max_deliveries")
	})
	stored("3 MSG_TERMINATED.orders.billing 3 max_deliveries")
	ask(s, func(tx *broker.Tx) (core.Settled, error) { return tx.GiveUp("orders", "billing", id(5), "", false) })
	stored("4 MSG_TERMINATED.orders.billing 5 operator")

	ask(s, func(tx *broker.Tx) (any, error) { return tx.Read("orders", "audit", "w", core.ReadOptions{Count: 1}) })
	s.Until("events", func(tx *broker.Tx) bool { info, _ := tx.Stream("events"); return info.NextOrdinal == 6 })
	ask(s, func(tx *broker.Tx) (core.Settled, error) { // an advisory about an advisory does not go to the same stream
		first, _, _ := tx.At("events", 1)
		return tx.GiveUp("events", "g", []core.ID{first.ID}, "", false)
	})
	s.restart()
	stored("5 MAX_DELIVERIES.orders.audit 1 <nil>")
}

func TestTheAnswerToACreateComesBeforeTheBacklog(t *testing.T) {
	s := orders(t, "")
	s.add("orders", core.ID{}, "data", "backlog")
	c := dialText(t, s.Addr())
	c.send(plainConnect, "SUB in 1", "SUB "+inbox+" 2", api("CONSUMER.CREATE.orders", `{"stream_name":"orders","config":{"deliver_subject":"in"}}`))
	expectText(t, strings.Join(c.until("backlog"), ""), `"num_pending":1,"push_bound":true`, true)
}

func TestConsumersFollowARename(t *testing.T) {
	s := orders(t, "")
	s.pushBilling("")
	must(s.js.CreatePushConsumer(s.ctx, "orders", jetstream.ConsumerConfig{Durable: "late", DeliverSubject: "later"}))(t)
	sub := s.listen("in", "")
	s.Must(func(tx *broker.Tx) error {
		const brief = `{"native":true,"config":{"inactive_threshold":1000000}}`
		return errors.Join(tx.CreateGroup("orders", "brief", core.GroupOptions{}), tx.SetGroupNote("orders", "brief", "nats", brief), tx.Rename("orders", "sales"))
	})
	s.add("orders", core.ID{}, "data", "in the stream that is declared again")
	s.add("sales", core.ID{}, "data", "1")
	equal(t, s.hear(sub, "1").AckSync(), nil)
	equal(t, s.hear(s.listen("later", ""), "1").AckSync(), nil)
	s.Until("sales", func(tx *broker.Tx) bool { _, err := tx.Group("sales", "brief"); return err != nil })
}

func TestAFlowControlRequestDisplacesNoMessage(t *testing.T) {
	s := orders(t, "")
	must(s.js.CreatePushConsumer(s.ctx, "orders", jetstream.ConsumerConfig{
		Durable: "once", DeliverSubject: "in", AckPolicy: jetstream.AckNonePolicy, FlowControl: true, IdleHeartbeat: time.Hour,
	}))(t)
	first := s.listen("in", "")
	equal(t, errors.Join(first.AutoUnsubscribe(4), s.nc.Flush()), nil)
	large := strings.Repeat("x", 600<<10)
	s.add("orders", core.ID{}, "data", large)
	s.hear(first, large)
	s.Must(func(tx *broker.Tx) (err error) { // one turn finds all three, and a request follows the first
		for _, payload := range []string{large, "third", "fourth"} {
			_, failure := tx.Append("orders", [][]byte{[]byte("data"), []byte(payload)}, core.AppendOptions{})
			err = errors.Join(err, failure)
		}
		return err
	})
	for _, payload := range []string{large, "", "third"} {
		s.hear(first, payload)
	}
	s.hear(s.listen("in", ""), "fourth")
}

func TestAConsumerCannotFeedAnotherStream(t *testing.T) {
	s := start(t, "streams: {orders: {}, copies: {subjects: [copy, wide.>]}}")
	s.add("orders", core.ID{}, "data", "1")
	config := jetstream.ConsumerConfig{Durable: "c", DeliverSubject: "copy", AckPolicy: jetstream.AckNonePolicy}
	_, err := s.js.CreatePushConsumer(s.ctx, "orders", config)
	expectText(t, fmt.Sprint(err), "not supported by Weir", true)

	config.DeliverSubject = "wide.in" // a wildcard is no listener, so the message waits for one
	must(s.js.CreatePushConsumer(s.ctx, "orders", config))(t)
	s.hear(s.listen("wide.in", ""), "1")
}
