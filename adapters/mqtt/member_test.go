package mqtt

import (
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/mqtttest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func (s site) consumers(group string) []string {
	return ask(s, func(tx *broker.Tx) (names []string) {
		consumers, _ := tx.Consumers("orders", group)
		for _, c := range consumers {
			names = append(names, c.Name)
		}
		return names
	})
}

func TestDeadMembersEntriesGoToALiveOne(t *testing.T) {
	s := orders(t, "")
	dying := s.member("dying", 2)
	s.add("orders", "data", "1")
	s.add("orders", "_subject", "elsewhere", "data", "2")
	dying.ExpectPublish("orders", "1", 1)
	dying.ExpectPublish("elsewhere", "2", 1)
	live := s.member("live", 1)
	equal(t, s.consumers("billing"), []string{"dying", "live"})
	dying.Drop()
	equal(t, userProperties(live.Take("orders", "1", 1))[broker.DeliveriesHeader], "2")
	live.Take("elsewhere", "2", 1)
	s.untilGroup(settled)
	equal(t, s.consumers("billing"), []string{"live"})
}

func TestLateEntryKeepsItsSlotAndIsNotSentAgain(t *testing.T) {
	s := orders(t, "ack_wait: 20ms")
	slow := s.member("slow", 2)
	s.add("orders", "data", "late")
	late := slow.ExpectPublish("orders", "late", 1)
	s.untilGroup(func(g core.GroupInfo) bool { return g.Due == 1 })
	s.add("orders", "data", "next")
	next := slow.ExpectPublish("orders", "next", 1)
	s.add("orders", "data", "waits")
	s.untilGroup(func(g core.GroupInfo) bool { return g.Due == 2 && g.Lag == 1 })

	other := s.member("other", 1)
	other.Take("orders", "late", 1)
	s.untilGroup(func(g core.GroupInfo) bool { return g.FirstPending == g.LastPending })
	other.Disconnect()
	slow.Ack(late) // which settles nothing, and still makes room
	slow.Take("orders", "waits", 1)
	slow.Ack(next)
	s.untilGroup(settled)
}

func TestFailedPubackMakesADeadLetterThatMQTTCanRead(t *testing.T) {
	s := orders(t, "dead_letter: dead")
	s.Must(func(tx *broker.Tx) error { return tx.CreateGroup("dead", "ops", core.GroupOptions{MakeStream: true}) })
	worker, ops := s.member("worker", 1), s.connect("ops")
	ops.Subscribe("$share/ops/dead", 1)
	id := s.add("orders", "_subject", "orders.eu", "data", "poison")
	m := worker.ExpectPublish("orders/eu", "poison", 1)
	worker.Send(&packets.Puback{PacketID: m.PacketID, ReasonCode: 0x99, Properties: &packets.Properties{ReasonString: "not JSON"}})
	got := userProperties(ops.Take("orders/eu", "poison", 1))
	delete(got, broker.IDHeader)
	equal(t, got, map[string]string{"_origin_stream": "orders", "_origin_group": "billing", "_origin_id": id.String(),
		"_deliveries": "1", "_reason": "0x99 not JSON", "Entry-Deliveries": "1"})
	s.untilGroup(settled)
}

func TestCrashingWorkersUseUpDeliveries(t *testing.T) {
	s := orders(t, "max_deliveries: 2, dead_letter: dead")
	s.add("orders", "data", "poison")
	for _, end := range []func(*mqtttest.Conn){(*mqtttest.Conn).Disconnect, (*mqtttest.Conn).Drop, (*mqtttest.Conn).Drop} {
		c := s.member("worker", 1)
		c.ExpectPublish("orders", "poison", 1)
		end(c)
	}
	s.untilLength("dead", 1)
}

func TestFilterDecidesTheGroup(t *testing.T) {
	testserver.SkipIfShort(t)
	s := orders(t, "max_pending: 7")
	s.add("orders", "_subject", "orders.eu.0", "data", "before")
	s.Must(func(tx *broker.Tx) error { return tx.SetCursor("orders", "billing", core.Position{End: true}) })
	c := s.connect("worker")
	equal(t, c.TrySubscribe(&packets.Subscribe{Subscriptions: []packets.SubOptions{
		{Topic: "$share/billing/orders/eu/#", QoS: 2}, {Topic: "$share/billing/#", QoS: 1}, {Topic: "$share/new/orders/+/#", QoS: 1},
		{Topic: "$share/billing/free/#", QoS: 2},
	}}), []byte{1, packets.SubackUnspecifiederror, 1, 2})
	equal(t, ask(s, func(tx *broker.Tx) (names []string) {
		groups, _ := tx.Groups("orders")
		for _, g := range groups {
			policy, _ := tx.Policy("orders", g.Name)
			names = append(names, g.Name+strings.Repeat("!", int(policy.MaxPending/7)))
		}
		return names
	}), []string{"billing!", "billing/orders/eu/#!", "new"})

	p := s.connect("publisher")
	p.Publish("orders/us/1", "us", 1)
	c.Take("orders/us/1", "us", 1)
	s.Until("orders", func(tx *broker.Tx) bool { g, _ := tx.Group("orders", "new"); return settled(g) })
	c.Unsubscribe("$share/new/orders/+/#")
	c.Disconnect()

	// The group outlives its members.
	p.Publish("orders/us/2", "us", 1)
	p.Publish("orders/eu", "eu", 1)
	s.Restart()
	c = s.connect("another")
	c.Subscribe("$share/billing/orders/eu/#", 1)
	c.Take("orders/eu", "eu", 1)
	c.ExpectNoMore(s.connect("publisher"), "orders/eu/9", 1)
}

func TestMemberAlsoSharesTheTopicsThatNoStreamCaptures(t *testing.T) {
	s := orders(t, "")
	c, p := s.member("worker", 5), s.connect("publisher")
	p.Publish("orders", "live", 1)
	c.Take("orders", "live", 1)
	c.ExpectNoMore(p, "orders/stored", 1)
	equal(t, len(s.entries("orders")), 1)
}

func TestPersistentSessionJoinsAgain(t *testing.T) {
	testserver.SkipIfShort(t)
	s := orders(t, "")
	c := s.resume("worker")
	c.SubscribeWith(packets.SubOptions{Topic: "$share/billing/orders/#", QoS: 1}, 8)
	s.add("orders", "data", "job")
	c.ExpectPublish("orders", "job", 1)
	s.Restart()
	c = s.resume("worker")
	m := c.ExpectPublish("orders", "job", 1)
	equal(t, m.SubscriptionIDs, []int{8})

	// Subscribing again, and even unsubscribing, leaves it what it holds.
	c.Subscribe("$share/billing/orders/#", 1)
	c.Unsubscribe("$share/billing/orders/#")
	s.add("orders", "data", "next")
	s.member("other", 1).Take("orders", "next", 1)
	c.Ack(m)
	s.untilGroup(settled)
	c.ExpectQuiet()
}

func TestMemberOutlastsItsGroupAndStream(t *testing.T) {
	s := orders(t, "")
	c := s.connect("worker")
	c.Subscribe("$share/mine/orders/#", 1)
	s.Must(func(tx *broker.Tx) error {
		tx.DeleteAllStreams()
		_, err := tx.Publish(broker.Message{Subject: "orders.1"})
		return err
	})
	c.Take("orders/1", "", 1)

	member, err := s.Join(t.Context(), broker.MemberOptions{Stream: "orders", Group: "mine", Consumer: "worker", Window: 1})
	equal(t, err, nil)
	defer member.Close()
	c.ExpectClosed(packets.DisconnectSessionTakenOver)
}

func TestEntriesThatAMemberCannotHave(t *testing.T) {
	s := orders(t, "dead_letter: dead, max_deliveries: 1")
	small := s.with(mqtttest.Options{ClientID: "small", Properties: packets.Properties{MaximumPacketSize: new(uint32(200))}})
	small.Subscribe("$share/billing/orders/#", 1)
	large := strings.Repeat("x", 300)
	s.add("orders", "data", large)
	s.add("orders", "h:Mqtt-Expires-At", "1", "data", "stale")
	s.add("orders", "_subject", "no.+.topic", "data", "odd")
	equal(t, userProperties(small.Take("orders/_", "odd", 1))[broker.SubjectHeader], "no.+.topic")
	s.member("big", 1).Take("orders", large, 1)
	s.untilGroup(settled)
	equal(t, strings.HasSuffix(s.entries("dead")[0], "_reason=expired"), true)

	s.Must(func(tx *broker.Tx) error { return tx.CreateGroup("dead", "ops", core.GroupOptions{}) })
	ops := s.connect("ops")
	ops.Subscribe("$share/ops/dead", 1)
	ops.Take("dead", "stale", 1)
}

func TestOfflineMemberLosesNothingWhenItsGroupChanges(t *testing.T) {
	s := start(t, "", "streams: {jobs: {subjects: [jobs.>]}}")
	c := s.resume("worker")
	c.Subscribe("$share/g/jobs/#", 1)
	c.Disconnect()
	p := s.connect("publisher")
	p.Publish("jobs/1", "", 1)

	// The filter now covers only part of the stream.
	s.Must(func(tx *broker.Tx) error { return tx.SetSubjects("jobs", []string{"jobs.>", "more.>"}) })
	c = s.resume("worker")
	c.Take("jobs/1", "", 1)
	c.Disconnect()

	s.Must(func(tx *broker.Tx) error {
		tx.DeleteAllStreams()
		return tx.SetSubjects("jobs", []string{"jobs.>", "more.>"})
	})
	p.Publish("jobs/2", "", 1)
	c = s.resume("worker")
	c.Take("jobs/2", "", 1)
	c.ExpectNoMore(p, "jobs/3", 1)
}

func TestNewGroupOfAWorkQueueGetsTheWaitingJobs(t *testing.T) {
	for filter, want := range map[string][]string{"jobs/#": {"a", "b", "a"}, "jobs/a": {"a", "a"}} {
		t.Run(filter, func(t *testing.T) {
			s := start(t, "", "streams: {jobs: {subjects: [jobs.>], retention: {drop_acked: true}}}")
			p, c := s.connect("publisher"), s.connect("worker")
			for _, kind := range []string{"a", "b", "a"} {
				p.Publish("jobs/"+kind, "", 1)
			}
			c.Subscribe("$share/workers/"+filter, 1)
			for _, kind := range want {
				c.Take("jobs/"+kind, "", 1)
			}
			if s.untilLength("jobs", int64(3-len(want))); len(want) < 3 {
				c.Subscribe("$share/workers/jobs/b", 1)
				c.Take("jobs/b", "", 1)
			}
		})
	}
}

func TestQoS0NeverTakesAGroupsEntries(t *testing.T) {
	testserver.SkipIfShort(t)
	s := orders(t, "")
	p, c := s.connect("publisher"), s.resume("watcher")
	p.Publish("orders/1", "waiting", 1)
	for _, group := range []string{"billing", "missing"} {
		c.Subscribe("$share/"+group+"/orders/#", 0)
	}
	s.Restart()
	p, c = s.connect("publisher"), s.resume("watcher")
	p.Publish("orders/2", "live", 1)
	c.Take("orders/2", "live", 0)
	c.Take("orders/2", "live", 0)
	c.Unsubscribe("$share/missing/orders/#")
	equal(t, ask(s, func(tx *broker.Tx) []any {
		groups, _ := tx.Groups("orders")
		return []any{len(groups), groups[0].Lag, groups[0].Consumers}
	}), []any{1, int64(2), 0})

	// Subscribing again joins the group or leaves it.
	c.Subscribe("$share/billing/orders/#", 1)
	c.Take("orders/1", "waiting", 1)
	held := c.ExpectPublish("orders/2", "live", 1)
	c.Subscribe("$share/billing/orders/#", 0)
	c.Ack(held)
	p.Publish("orders/3", "", 1)
	c.Take("orders/3", "", 0)
	s.untilGroup(func(g core.GroupInfo) bool { return g.Pending == 0 && g.Lag == 1 })
}

func TestSharedSubscriptionOutlastsNewStreamsUnderIt(t *testing.T) {
	s := start(t, "", "")
	s.absent("worker", "$share/g/t/#")
	s.reload("streams: {a: {subjects: [t.a]}, b: {subjects: [t.b]}}")
	p := s.connect("publisher")
	p.Publish("t/a", "", 1)
	c := s.resume("worker")
	c.Take("t/a", "", 1)
	c.ExpectNoMore(p, "t/c", 1)
}

func TestExpiredEntryStaysWithoutADeadLetterStream(t *testing.T) {
	s := start(t, "", "streams: {orders: {subjects: [orders.>], retention: {drop_acked: true}, groups: {billing: {}}}}")
	s.add("orders", "h:Mqtt-Expires-At", "1", "data", "stale")
	s.add("orders", "data", "fresh")
	s.member("worker", 1).Take("orders", "fresh", 1)
	s.untilLength("orders", 1)
	equal(t, s.entries("orders"), []string{"h:Mqtt-Expires-At=1 data=stale"})
}

func TestPubacksThatArriveTogetherKeepTheirMeanings(t *testing.T) {
	s := orders(t, "dead_letter: dead")
	c := s.member("worker", 10)
	c.Subscribe("$share/g/other/+", 1)
	var acks []packets.Packet
	for i, code := range []byte{0, 0, 0x80, 0, 0} {
		stream := "orders"
		if i == 3 {
			stream = "other"
		}
		s.add(stream, "data", "job")
		ack := &packets.Puback{PacketID: c.ExpectPublish(stream, "job", 1).PacketID, ReasonCode: code}
		acks = append(acks, ack, ack) // the second is for an ID that is no longer in use
	}
	c.Send(acks...)
	s.untilGroup(settled)
	s.untilLength("dead", 1)
	s.Until("other", func(tx *broker.Tx) bool {
		info, _ := tx.Group("other", "g")
		return settled(info)
	})
	c.ExpectQuiet()
}
