package broker_test

import (
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

// Each user has one right to every stream, but for nobody.
const withUsers = plain + `users:
  - {name: nobody, password: a long password}
  - {name: reader, password: a long password, streams: {read: ["*"]}}
  - {name: consumer, password: a long password, streams: {consume: ["*"]}}
  - {name: writer, password: a long password, streams: {write: ["*"]}}
  - {name: manager, password: a long password, streams: {manage: ["*"]}}
  - {name: messenger, password: a long password, subjects: {read: [">"], write: [">"]}}
`

// allowedTo says who may call each method of a Tx.
var allowedTo = map[string]string{
	// These touch no client's data, or leave out what the user may not know of.
	"nobody reader consumer writer manager messenger": `AddKeeper Arrival As BacklogCounts Backlogs Cancel Capturer Capturers Commit Count
		Counters DeleteState Denied DiskRoom Hidden IndexUsage Isolate Lost LostMany May Needs NoteReader NotedGroups Now OnGivenUp OnRename Prefetch Relay RemoveMember Require Reserve Room
		Scan Schedule SetReceivers SetState ShouldYield StartFeed State StateRoom States Step StopFeed Storage Totals Unchecked Unlocked Unschedule
		Keys ValueRoom ValueTotals Unsubscribe User Wait Wake WakeFeed WakeMember`,
	"reader consumer manager": `Key BacklogAge CheckGroup Consumers Declared Filter Gaps Group GroupNames GroupNote GroupTotals Groups IDsAt LastUsed MemberProtocol
		OrdinalAfter Outstanding Pending PendingAge Policy ResumesAt Retention Stream StreamNote Subjects ViewLag
		ExpiryMarkerTTL IndexSubjects LastOfEach LastOrdinal SubjectCounts`,
	"reader manager": "At Collection GetString Last NewLastView NewTail NewView Range ReadView Snapshot",
	"consumer manager": `Ack AddGroup AddMember AutoClaim Claim CreateConsumer CreateGroup Extend History Join Leave Nack Read ReadEach Release
		Renew Term Touch`,
	"writer manager": `AddStream Append AppendAll AppendLarge CancelDelayed CreateStream Delay Remembers CheckAppends CheckPlan
		CheckValueName DeleteValue ExpireValue PersistValue RemoveElements SetFields SetScores WriteString`,
	"manager": `AckAndDelete CheckSubjects Declare Delete DeleteConsumer DeleteStream DestroyGroup Expire Persist Redrive Rename Retain
		SetCursor SetFilter SetGroupNote SetIdempotency SetIdempotencySeconds SetLastID SetPolicy SetRetention SetStreamNote SetSubjects Trim
		RenameValue SetString SetStrings Cut EditStream GiveUp PauseUntil Purge RemoveConsumer SealStream Seek SetFirstOrdinal SetPaused Skip
		PurgeSubject SetExpiryMarker StartAtLastOfEach`,
	"messenger": "CheckPublish Publish PublishNow PublishPrivate Subscribe",
	"":          "CheckConfiguration Configure DeleteAllStreams DeleteAllValues EntriesAdded Import Inspect Streams",
}

// denied calls a method with "s" for every name and otherwise empty arguments, and reports whether it was refused.
func denied(tx *broker.Tx, name string) bool {
	method := reflect.ValueOf(tx).MethodByName(name)
	view, _ := tx.Unchecked().NewView("s", 0, nil)
	latest, _ := tx.Unchecked().LastOfEach("s", nil, 0)
	var args []reflect.Value
	for in := range method.Type().Ins() {
		arg := reflect.Zero(in)
		for _, value := range []any{"s", [][]byte{[]byte("s"), nil}, view, latest, broker.Message{Subject: "m"}, broker.SubscribeOptions{Subject: "unused"}} {
			if reflect.TypeOf(value) == in {
				arg = reflect.ValueOf(value)
			}
		}
		args = append(args, arg)
	}
	if method.Type().IsVariadic() {
		args = args[:len(args)-1]
	}
	results, err := method.Call(args), tx.Denied()
	if len(results) > 0 && err == nil {
		err, _ = results[len(results)-1].Interface().(error)
	}
	return errors.Is(err, broker.ErrDenied)
}

// A new operation of the engine is promoted to the Tx without a check, and fails this test until it gets one.
func TestEveryOperationChecksItsRight(t *testing.T) {
	b := adaptertest.Start(t, withUsers)
	listed := map[string]bool{}
	for users, names := range allowedTo {
		for name := range strings.FieldsSeq(names) {
			if listed[name] = true; strings.HasPrefix(users, "nobody") {
				continue
			}
			for _, user := range b.Config().Users {
				_, err := b.ForUser(b.User(user.Name)).Submit(func(tx *broker.Tx) {
					if got, want := !denied(tx, name), slices.Contains(strings.Fields(users), user.Name); got != want {
						t.Errorf("%s by %s: allowed is %v, want %v", name, user.Name, got, want)
					}
				})
				expect(t, err, nil)
			}
		}
	}
	for method := range reflect.TypeFor[*broker.Tx]().Methods() {
		if !listed[method.Name] {
			t.Errorf("nothing says who may call Tx.%s", method.Name)
		}
	}
}

func TestRightsThatDependOnArguments(t *testing.T) {
	b := adaptertest.Start(t, withUsers)
	fields := func(name, value string) [][]byte { return [][]byte{[]byte(name), []byte(value)} }
	appending := func(fields [][]byte, opts core.AppendOptions) func(*broker.Tx) error {
		return func(tx *broker.Tx) error {
			_, err := tx.Append("s", fields, opts)
			return err
		}
	}
	for what, c := range map[string]struct {
		user string
		do   func(*broker.Tx) error
	}{
		"a trim":          {"writer", appending(fields("f", "v"), core.AppendOptions{Trim: core.TrimOptions{By: core.ByMaxLen}})},
		"a rollup":        {"writer", appending(fields("f", "v"), core.AppendOptions{Lifetime: core.Lifetime{Rollup: core.RollupSubject}})},
		"a subject":       {"writer", appending(fields("_subject", "a"), core.AppendOptions{})},
		"the last ID":     {"writer", appending(fields("f", "v"), core.AppendOptions{ID: core.MaxID()})},
		"a capture":       {"manager", func(tx *broker.Tx) error { return tx.SetSubjects("s", []string{"s.>", "t.>"}) }},
		"a silent delete": {"writer", func(tx *broker.Tx) error { tx.DeleteStream("s"); return nil }},
		"a cursor": {"consumer", func(tx *broker.Tx) error {
			_, err := tx.Claim("s", "g", "c", nil, core.ClaimOptions{Cursor: core.MaxID()})
			return err
		}},
	} {
		if err := b.ForUser(b.User(c.user)).Do(t.Context(), c.do); !errors.Is(err, broker.ErrDenied) {
			t.Errorf("%s: got %v, want it denied", what, err)
		}
	}
	manager := b.ForUser(b.User("manager"))
	expect(t, errors.Is(manager.Backup(t.Context(), io.Discard), broker.ErrDenied), true)
	expect(t, errors.Is(manager.Reload(t.Context(), b.Config()), broker.ErrDenied), true)
	expect(t, b.ForUser(b.User("")).Do(t.Context(), add("s", "v")), broker.ErrNoLogin)
	expect(t, b.ForUser(b.User("nobody")).Do(t.Context(), func(tx *broker.Tx) error {
		names, _ := tx.Scan(0, 100)
		expect(t, len(names)+len(tx.Capturers(">")), 0)
		return nil
	}), nil)
}

func TestLaterWorkActsForWhoeverAskedForIt(t *testing.T) {
	bubble(t, withUsers, func(t *testing.T, b *adaptertest.Broker) {
		var users []string
		note := func(tx *broker.Tx) { users = append(users, tx.User().Name()) }
		expect(t, b.ForUser(b.User("reader")).Do(t.Context(), func(tx *broker.Tx) error {
			tx.Wait(broker.WaitOptions{Streams: []string{"s"}}, func(tx *broker.Tx) bool { note(tx); return true })
			tx.Schedule(tx.Now()+1, note)
			return nil
		}), nil)
		b.Must(func(tx *broker.Tx) error {
			_, err := broker.NewAudience(func(tx *broker.Tx, _ broker.Offer, _ []int) { note(tx) }).Subscribe(tx, broker.SubscribeOptions{Subject: "s"}, 0)
			return err
		})
		expect(t, b.ForUser(b.User("writer")).Do(t.Context(), add("s", "v")), nil)
		time.Sleep(time.Second)
		b.Must(func(*broker.Tx) error {
			expect(t, strings.Join(users, ","), ",reader,reader") // the audience acts for the broker
			return nil
		})
	})
}

func TestTimerDoesNotSeeAnotherTimersDenial(t *testing.T) {
	bubble(t, withUsers, func(t *testing.T, b *adaptertest.Broker) {
		seen := errors.New("the timer has not run")
		b.Must(func(tx *broker.Tx) error {
			tx.As(b.User("nobody"), func() { tx.Schedule(tx.Now()+1, func(tx *broker.Tx) { tx.DeleteStream("s") }) })
			tx.As(b.User("reader"), func() { tx.Schedule(tx.Now()+1, func(tx *broker.Tx) { seen = tx.Denied() }) })
			return nil
		})
		time.Sleep(time.Second)
		b.Must(func(*broker.Tx) error { return seen })
	})
}

// A refused operation returns a zero value, from which the function may draw a wrong conclusion.
func TestDoPrefersDenialToFunctionsError(t *testing.T) {
	b := adaptertest.Start(t, withUsers)
	err := b.ForUser(b.User("writer")).Do(t.Context(), func(tx *broker.Tx) error {
		if !tx.DeleteStream("s") {
			return core.ErrNoStream
		}
		return nil
	})
	expect(t, errors.Is(err, broker.ErrDenied), true)
}
