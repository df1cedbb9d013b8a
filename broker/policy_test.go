package broker_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

func governed(policy string) string {
	return "adapters: []\nstreams: {s: {subjects: [\"s.>\"], groups: {g: {" + policy + "}}}}\n"
}

// took returns what fn shows, and how long that took by the fake clock.
func took(fn func() string) string {
	began := time.Now()
	got := fn()
	return fmt.Sprint(got, " after ", time.Since(began))
}

func TestTimersWakeMembers(t *testing.T) {
	bubble(t, governed("ack_wait: 30s, backoff: [1s, 10s], max_deliveries: 3, dead_letter: dead"), func(t *testing.T, b *adaptertest.Broker) {
		b.Must(func(tx *broker.Tx) error {
			_, err := tx.Delay("s", split("data a"), core.DelayOptions{Delay: 3_600_000})
			return err
		})
		b.Restart()
		m := join(t, b, "m", 1)
		for _, want := range []string{"a*1 after 1h0m0s", "a*2 after 31s", "a*3 after 40s"} {
			expect(t, took(next(t.Context(), m)), want)
		}
		tail, _ := b.Tail(t.Context(), broker.TailOptions{Stream: "dead"})
		expect(t, took(func() string { letters, _ := tail.Next(t.Context()); return fmt.Sprint(len(letters.Entries)) }), "1 after 30s")
	})
}

func TestNothingRevealsTimedWorkBeforeItsSync(t *testing.T) {
	bubble(t, governed("ack_wait: 1s"), func(t *testing.T, b *adaptertest.Broker) {
		b.Must(add("s", "a"))
		m := join(t, b, "m", 1)
		expect(t, next(t.Context(), m)(), "a*1")
		hold, again := b.HoldSync(), started(next(t.Context(), m))
		<-time.After(time.Second)
		synctest.Wait()
		expect(t, len(again), 0)
		hold.Release()
		expect(t, <-again, "a*2")
	})
}

func TestBlockedReaderDoesNotExpire(t *testing.T) {
	bubble(t, governed("consumer_expiry: 1m"), func(t *testing.T, b *adaptertest.Broker) {
		var waiter *broker.Waiter
		consumersAfter := func(wait time.Duration) (names string) {
			<-time.After(wait)
			b.Must(func(tx *broker.Tx) error {
				all, err := tx.Consumers("s", "g")
				for _, c := range all {
					names += c.Name
				}
				return err
			})
			return names
		}
		b.Must(func(tx *broker.Tx) error {
			_, _ = tx.CreateConsumer("s", "g", "a")
			_, _ = tx.CreateConsumer("s", "g", "b")
			waiter = tx.Wait(broker.WaitOptions{Streams: []string{"s"}, Reader: &broker.Reader{Group: "g", Consumer: "b"}}, func(*broker.Tx) bool { return false })
			return nil
		})
		expect(t, consumersAfter(time.Hour), "b")
		b.Must(func(tx *broker.Tx) error { tx.Cancel(waiter); return nil })
		expect(t, consumersAfter(2*time.Minute), "")
	})
}

func TestDeadLetterAsMessage(t *testing.T) {
	b := adaptertest.Start(t, "adapters: []\nstreams: {s: {groups: {g: {dead_letter: dead}}}, dead: {groups: {g: {dead_letter: deader}}}}")
	var heard []string
	giveUp := func(stream string) (message string) {
		b.Must(func(tx *broker.Tx) error {
			_, _ = tx.Read(stream, "g", "c", core.ReadOptions{})
			info, _ := tx.Group(stream, "g")
			_, err := tx.Term(stream, "g", "c", []core.ID{info.FirstPending}, "")
			policy, _ := tx.Policy(stream, "g")
			letter, _, _ := tx.At(policy.DeadLetter, 1)
			m := broker.MessageOf(policy.DeadLetter, letter)
			message = fmt.Sprintf("%s %v %s", m.Subject, m.Headers, m.Payload)
			return err
		})
		return message
	}
	b.Must(func(tx *broker.Tx) error {
		_, _ = tx.Append("s", split("_subject a.b h:k v data x"), core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: 1}})
		_, err := tx.Subscribe(broker.SubscribeOptions{Filter: ">"}, func(o broker.Offer) { heard = append(heard, o.Subject+"="+string(o.Payload)) })
		return err
	})
	expect(t, giveUp("s"), "a.b [{k v} {_origin_stream s} {_origin_group g} {_origin_id 1-0} {_deliveries 1} {_reason term}] x")
	again := giveUp("dead")
	expect(t, strings.HasPrefix(again, "a.b [{k v} {_origin_stream dead}") && strings.HasSuffix(again, "{_reason term}] x"), true)
	expect(t, fmt.Sprint(heard), "[dead=x deader=x]")
}

func TestLetterOfARemovedEntryCanBePublishedAgain(t *testing.T) {
	b := adaptertest.Start(t, "adapters: []\nstreams: {s: {groups: {g: {dead_letter: dead}}}}")
	b.Must(func(tx *broker.Tx) error {
		id, _ := tx.Append("s", split("data x"), core.AppendOptions{Choice: core.GivenID, ID: core.ID{Ms: 1}})
		_, _ = tx.Read("s", "g", "c", core.ReadOptions{})
		_, _ = tx.Trim("s", core.TrimOptions{By: core.ByMaxLen})
		_, _ = tx.Nack("s", "g", "c", []core.ID{id}, core.NackOptions{})
		letter, _, _ := tx.At("dead", 1)
		m := broker.MessageOf("dead", letter)
		expect(t, fmt.Sprint(m.Headers), "[{_origin_stream s} {_origin_group g} {_origin_id 1-0} {_deliveries 1} {_reason trimmed}]")
		expect(t, strings.Contains(string(m.Payload), `"_reason":"trimmed"`), true)
		_, err := m.Fields()
		return err
	})
}

func TestOnlySoManyOriginsAreTakenOff(t *testing.T) {
	b := adaptertest.Start(t, plain)
	const origin = " _origin_stream s _origin_group g _origin_id 1-0 _deliveries 1 _reason term"
	b.Must(func(tx *broker.Tx) error {
		for i, firstHeader := range []string{"_origin_stream", "Entry-Encoding"} {
			_, _ = tx.Append("s", split("data x"+strings.Repeat(origin, 8+i)), core.AppendOptions{})
			entry, _, _ := tx.At("s", uint64(1+i))
			expect(t, broker.MessageOf("s", entry).Headers[0].Name, firstHeader)
		}
		return nil
	})
}
