package broker_test

import (
	"errors"
	"fmt"
	"iter"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

// sink records the sizes of a Feed's batches. It is read inside a Tx, or after synctest.Wait.
type sink struct {
	feed  *broker.Feed
	sizes []int
	err   error
}

func (s *sink) deliver(_ *broker.Tx, batch broker.Batch) {
	if s.err = batch.Err; len(batch.Entries) > 0 {
		s.sizes = append(s.sizes, len(batch.Entries))
	}
}

func (s *sink) expect(t *testing.T, sizes string) {
	t.Helper()
	synctest.Wait()
	expect(t, fmt.Sprint(s.sizes), sizes)
}

func feedMember(b *adaptertest.Broker, opts broker.FeedOptions) *sink {
	s := new(sink)
	b.Must(func(tx *broker.Tx) (err error) {
		if opts.Source, err = tx.AddMember(broker.MemberOptions{Stream: "s", Group: "g", Consumer: "c", Window: 100}); err == nil {
			if opts.Deliver == nil {
				opts.Deliver = s.deliver
			}
			s.feed = tx.StartFeed(opts)
		}
		return err
	})
	return s
}

func TestFeedGathersWhatArrivesDuringItsCommit(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		s, hold := feedMember(b, broker.FeedOptions{}), b.HoldSync()
		for range 5 {
			_, err := b.Submit(func(tx *broker.Tx) { expect(t, add("s", "v")(tx), nil) })
			expect(t, err, nil)
		}
		s.expect(t, "[1]")
		hold.Release()
		s.expect(t, "[1 4]")
	})
}

func TestEagerFeedDoesNotWaitForItsCommit(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		s := feedMember(b, broker.FeedOptions{Eager: true, Credit: func(*broker.Tx) broker.Credit { return broker.Credit{Entries: 2} }})
		defer b.HoldSync().Release()
		_, err := b.Submit(func(tx *broker.Tx) {
			expect(t, add("s", "1")(tx), nil)
			tx.Step()
			expect(t, add("s", "2", "3", "4", "5", "6")(tx), nil)
			tx.Step()
			expect(t, fmt.Sprint(s.sizes[:2]), "[1 2]")
		})
		expect(t, err, nil)
		s.expect(t, "[1 2 2 1]")
	})
}

func TestFeedKeepsToItsCredit(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		credit := int64(2)
		s := feedMember(b, broker.FeedOptions{Credit: func(*broker.Tx) broker.Credit {
			return broker.Credit{Entries: credit, Accept: func(core.Candidate) bool { credit--; return true }}
		}})
		b.Must(add("s", "1", "2", "3", "4", "5"))
		s.expect(t, "[2]")
		b.Must(func(tx *broker.Tx) error {
			credit = 10
			tx.WakeFeed(s.feed)
			return nil
		})
		s.expect(t, "[2 3]")
	})
}

func TestFeedPausesWhileItsOutboxIsFull(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		out := broker.NewOutbox[int](b.Broker, 1)
		out.Put(0, 1, 0)
		s := feedMember(b, broker.FeedOptions{Output: out})
		b.Must(add("s", "1", "2"))
		s.expect(t, "[]")
		next, stop := iter.Pull(out.Batches())
		defer stop()
		next()
		out.Put(0, 0, 0)
		next() // the first batch counts as sent only now
		s.expect(t, "[2]")
	})
}

func TestFeedEndsWithItsMember(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		first, second := feedMember(b, broker.FeedOptions{}), feedMember(b, broker.FeedOptions{})
		b.Must(add("s", "1"))
		first.expect(t, "[]")
		second.expect(t, "[1]")
		expect(t, first.err, broker.ErrTakenOver)
		b.Must(func(tx *broker.Tx) error {
			tx.DeleteStream("s")
			return nil
		})
		synctest.Wait()
		expect(t, errors.Is(second.err, core.ErrNoConsumer), true) // the stream and its group are declared, and so come back
	})
}

func TestTimersRunInOrderAndCanBeCancelled(t *testing.T) {
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		var ran []string
		var start int64
		b.Must(func(tx *broker.Tx) error {
			start = tx.Now()
			at := func(delay int64, name string) *broker.Timer {
				return tx.Schedule(start+delay, func(tx *broker.Tx) { ran = append(ran, fmt.Sprint(name, "@", tx.Now()-start)) })
			}
			at(90_000, "late")
			at(20, "first")
			tx.Unschedule(at(20, "cancelled"))
			at(20, "second")
			at(-5, "past")
			return nil
		})
		time.Sleep(time.Hour)
		b.Must(func(*broker.Tx) error {
			expect(t, fmt.Sprint(ran), "[past@0 first@20 second@20 late@90000]")
			return nil
		})
	})
}
