package nats

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func (s *site) untilWaiting(c jetstream.Consumer, pulls int) {
	testserver.Eventually(s.t, "the pulls", func() bool { return must(c.Info(s.ctx))(s.t).NumWaiting == pulls })
}

func TestPullsTakeTurnsWithOtherMembers(t *testing.T) {
	s := orders(t, "")
	c := s.consumer("orders", "billing")
	must(c.Fetch(500, jetstream.FetchMaxWait(time.Minute)))(t)
	s.untilWaiting(c, 1)
	var blocked func(tx *broker.Tx)
	blocked = func(tx *broker.Tx) { // as a client that blocks again at once
		tx.Wait(broker.WaitOptions{Streams: []string{"orders"}, On: core.ChangedGroup}, func(tx *broker.Tx) bool {
			d, _ := tx.Read("orders", "billing", "other", core.ReadOptions{Count: 1, Retry: true})
			if d.Len() > 0 {
				blocked(tx)
			}
			return d.Len() > 0
		})
	}
	s.Must(func(tx *broker.Tx) error { blocked(tx); return nil })
	for range 20 {
		s.add("orders", core.ID{}, "data", "job")
	}
	consumers := ask(s, func(tx *broker.Tx) ([]core.ConsumerInfo, error) { return tx.Consumers("orders", "billing") })
	equal(t, fmt.Sprintf("%s %d %d", consumers[0].Name, consumers[0].Pending, consumers[1].Pending), "nats 10 10")
}

func TestColdBacklogIsReadWhole(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 20_000
	s := start(t, "memory: 128KiB\nsync: 1s")
	stream := must(s.js.CreateStream(s.ctx, jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}}))(t)
	subjectOf := func(i int) string {
		return "s." + map[bool]string{true: "rare", false: "common"}[i == 2 || i == n-9000]
	}
	for i := 1; i <= n; i++ {
		must(s.js.PublishAsync(subjectOf(i), []byte(strconv.Itoa(i)), jetstream.WithStallWait(patience)))(t)
	}
	<-s.js.PublishAsyncComplete()
	equal(t, must(stream.GetLastMsgForSubject(s.ctx, "s.rare"))(t).Sequence, n-9000)
	equal(t, must(stream.GetMsg(s.ctx, 3, jetstream.WithGetMsgSubject("s.rare")))(t).Sequence, n-9000)
	equal(t, must(stream.Info(s.ctx, jetstream.WithSubjectFilter("s.rare")))(t).State.Subjects, map[string]uint64{"s.rare": 2})

	for _, c := range []jetstream.Consumer{
		must(stream.OrderedConsumer(s.ctx, jetstream.OrderedConsumerConfig{FilterSubjects: []string{"s.rare"}}))(t),
		must(stream.CreateConsumer(s.ctx, jetstream.ConsumerConfig{Durable: "rare", FilterSubject: "s.rare"}))(t),
	} {
		s.next(c, "2")
		equal(t, must(s.next(c, strconv.Itoa(n-9000)).Metadata())(t).NumPending, 0)
	}
	for _, c := range []jetstream.Consumer{
		must(stream.OrderedConsumer(s.ctx, jetstream.OrderedConsumerConfig{}))(t),
		must(stream.CreateConsumer(s.ctx, jetstream.ConsumerConfig{Durable: "all", MaxAckPending: -1}))(t),
	} {
		messages := must(c.Messages(jetstream.PullMaxBytes(50_000)))(t)
		for i := 1; i <= n; i++ {
			m := must(messages.Next(jetstream.NextContext(s.ctx)))(t)
			meta := must(m.Metadata())(t)
			equal(t, [4]uint64{meta.Sequence.Stream, meta.Sequence.Consumer, meta.NumPending, meta.NumDelivered}, [4]uint64{uint64(i), uint64(i), uint64(n - i), 1})
		}
		messages.Stop()
	}
	equal(t, stream.Purge(s.ctx, jetstream.WithPurgeSubject("s.common"), jetstream.WithPurgeKeep(1)), nil)
	equal(t, must(stream.Info(s.ctx))(t).State.Msgs, 3)
}

func TestOrderedConsumerWritesNothing(t *testing.T) {
	s := orders(t, "")
	s.add("orders", core.ID{}, "data", "1")
	s.add("orders", core.ID{}, "data", "2")
	s.HoldSync()
	c := must(s.js.OrderedConsumer(s.ctx, "orders", jetstream.OrderedConsumerConfig{}))(t)
	s.next(c, "1")
	s.next(c, "2")
}

// A client that asks for everything and reads nothing is given a few MiB, and is not dropped.
func TestPullIsPacedByItsReader(t *testing.T) {
	testserver.SkipIfShort(t)
	s, payload := orders(t, ""), strings.Repeat("x", 1<<20)
	for range 100 {
		s.add("orders", core.ID{}, "data", payload)
	}
	socket := must(net.Dial("tcp", s.Addr()))(t)
	defer socket.Close()
	must(fmt.Fprint(socket, "SUB in 1\r\nPUB $JS.API.CONSUMER.MSG.NEXT.orders.billing in 3\r\n100\r\n"))(t)
	s.untilWaiting(s.consumer("orders", "billing"), 1)
	if pending := s.billing().Pending; pending > 40 {
		t.Fatalf("%d MiB went to a client that does not read", pending)
	}
	for buffer, read := make([]byte, 1<<20), 0; read < 100<<20; {
		read += must(socket.Read(buffer))(t)
	}
	equal(t, s.billing().Lag, 0)
}

func TestInactivityGoesOnAfterARestartAndCountsOtherMembers(t *testing.T) {
	testserver.SkipIfShort(t)
	s := orders(t, "")
	for _, name := range []string{"used", "idle"} {
		must(s.js.CreateConsumer(s.ctx, "orders", jetstream.ConsumerConfig{Durable: name, InactiveThreshold: 2 * time.Second}))(t)
	}
	s.restart()
	member := must(s.Join(s.ctx, broker.MemberOptions{Stream: "orders", Group: "used", Window: 1}))(t)
	must(s.js.CreateConsumer(s.ctx, "orders", jetstream.ConsumerConfig{Durable: "later", InactiveThreshold: 2100 * time.Millisecond}))(t)
	groupsAre := func(want string) {
		s.Until("orders", func(tx *broker.Tx) bool { names, _ := tx.GroupNames("orders"); return strings.Join(names, " ") == want })
	}
	groupsAre("billing used")
	member.Leave()
	groupsAre("billing")
}
