package broker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

func join(t *testing.T, b *adaptertest.Broker, name string, window int) *broker.Member {
	t.Helper()
	m, err := b.Join(t.Context(), broker.MemberOptions{Stream: "s", Group: "g", Consumer: name, Window: window})
	expect(t, err, nil)
	return m
}

// next shows a member's next entries as data*deliveries, or its error.
func next(ctx context.Context, m *broker.Member) func() string {
	return func() string {
		entries, err := m.Next(ctx)
		if err != nil {
			return err.Error()
		}
		var got []string
		for _, e := range entries {
			data, _ := e.Field("data")
			got = append(got, fmt.Sprintf("%s*%d", data, e.Deliveries))
		}
		return strings.Join(got, " ")
	}
}

func ackOldest(tx *broker.Tx) error {
	info, _ := tx.Group("s", "g")
	_, err := tx.Ack("s", "g", []core.ID{info.FirstPending})
	return err
}

func TestWindowOpensWithAnybodysAck(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		b.Must(add("s", "a", "b", "c", "d"))
		m := join(t, b, "m", 2)
		expect(t, next(t.Context(), m)(), "a*1 b*1")
		waiting := started(next(t.Context(), m))
		expect(t, len(waiting), 0)
		b.Must(ackOldest)
		expect(t, <-waiting, "c*1")
	})
}

func TestMembersAreServedInOrderOfArrival(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		var waiting []chan string
		for i := range 3 {
			waiting = append(waiting, started(next(t.Context(), join(t, b, fmt.Sprint(i), 10))))
		}
		b.Must(func(tx *broker.Tx) error {
			for i := range waiting {
				_ = add("s", fmt.Sprint(i))(tx)
				tx.Step()
			}
			return nil
		})
		for i, result := range waiting {
			expect(t, <-result, fmt.Sprintf("%d*1", i))
		}
	})
}

func TestEntriesOutliveTheirMember(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		b.Must(add("s", "a"))
		first := join(t, b, "first", 1)
		expect(t, next(t.Context(), first)(), "a*1")

		second := join(t, b, "second", 1)
		waiting := started(next(t.Context(), second))
		first.Close()
		expect(t, <-waiting, "a*2")

		waiting = started(next(t.Context(), second))
		usurper := join(t, b, "second", 1)
		expect(t, <-waiting, broker.ErrTakenOver.Error())
		second.Close() // must not end the new one
		expect(t, next(t.Context(), usurper)(), "a*3")

		b.Restart()
		expect(t, next(t.Context(), join(t, b, "", 1))(), "a*4")
	})
}

func TestNextLosesNothingToItsContext(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		m := join(t, b, "m", 1)
		b.Must(add("s", "a"))
		hold := b.HoldSync()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expect(t, next(ctx, m)(), context.DeadlineExceeded.Error())
		hold.Release()
		expect(t, next(t.Context(), m)(), "a*1")
	})
}

func TestDeletionEndsAMember(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		waiting := started(next(t.Context(), join(t, b, "m", 1)))
		b.Must(func(tx *broker.Tx) error { tx.DeleteStream("s"); return nil })
		expect(t, <-waiting, core.ErrNoConsumer.Error()) // the declared group is back, without it
	})
}

func TestTailReportsEachGapOnce(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		tail, err := b.Tail(t.Context(), broker.TailOptions{Stream: "s", Filter: "s.wanted"})
		expect(t, err, nil)
		publish := func(subject string) (id core.ID) {
			b.Must(func(tx *broker.Tx) error {
				p, err := tx.Publish(broker.Message{Subject: subject})
				id = p.ID
				return err
			})
			return id
		}
		lost := publish("s.wanted")
		b.Must(func(tx *broker.Tx) error { _, err := tx.Trim("s", core.TrimOptions{By: core.ByMaxLen}); return err })
		got, _ := tail.Next(t.Context())
		expect(t, fmt.Sprint(got.Gap, len(got.Entries)), fmt.Sprint(lost, 0))

		waiting := started(func() broker.Tailed { got, _ := tail.Next(t.Context()); return got })
		publish("s.other")
		wanted := publish("s.wanted")
		got = <-waiting
		expect(t, fmt.Sprint(got.Gap, len(got.Entries), got.Entries[0].ID), fmt.Sprint(core.ID{}, 1, wanted))
	})
}

func TestOutboxKeepsOrderAndItsBound(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		outbox, hold := broker.NewOutbox[string](b.Broker, 10), b.HoldSync()
		c, _ := b.Submit(func(tx *broker.Tx) { _ = add("s", "x")(tx) })
		outbox.Put("free", 1, 0)
		outbox.Put("held", 9, c)
		outbox.Put("behind", 1, 0)
		sent := make(chan string, 3)
		ended := started(func() bool {
			for batch := range outbox.Batches() {
				sent <- strings.Join(batch, " ")
			}
			return true
		})
		room := started(func() error { return outbox.WaitRoom(t.Context()) })
		expect(t, fmt.Sprint(<-sent, len(sent), len(room), outbox.Full()), "free0 0 true")
		hold.Release()
		expect(t, <-room, nil)
		expect(t, <-sent, "held behind")
		outbox.Close()
		<-ended
	})
}
