package integration

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

func startGoRedis(t *testing.T) (*weir, *redis.Client) {
	w := startWeir(t, respOnly)
	client := redis.NewClient(&redis.Options{Addr: w.addr("resp")})
	t.Cleanup(func() { _ = client.Close() })
	return w, client
}

type goRedisCmd[T any] interface {
	Args() []any
	Result() (T, error)
}

func resultOf[T any](t *testing.T, cmd goRedisCmd[T]) T {
	t.Helper()
	value, err := cmd.Result()
	if err != nil {
		t.Fatalf("%v: %v", cmd.Args(), err)
	}
	return value
}

func expectResult[T any](t *testing.T, cmd goRedisCmd[T], want T) {
	t.Helper()
	expectEqual(t, fmt.Sprint(cmd.Args()), resultOf(t, cmd), want)
}

// addJob and jobMessage are the same entry going in and coming out.
func addJob(id string) *redis.XAddArgs {
	return &redis.XAddArgs{Stream: "s", ID: id, Values: []string{"job", "job " + id}}
}

func jobMessage(id string) redis.XMessage {
	return redis.XMessage{ID: id, Values: map[string]any{"job": "job " + id}}
}

func TestGoRedisWorksAGroup(t *testing.T) {
	w, c := startGoRedis(t)
	ctx, one := t.Context(), []redis.XMessage{jobMessage("1-0")}
	expectResult(t, c.XGroupCreateMkStream(ctx, "s", "g", "$"), "OK")
	expectEqual(t, "BUSYGROUP", redis.HasErrorPrefix(c.XGroupCreate(ctx, "s", "g", "$").Err(), "BUSYGROUP"), true)

	read := &redis.XReadGroupArgs{Group: "g", Consumer: "a", Streams: []string{"s", ">"}, Block: time.Millisecond}
	expectEqual[error](t, "a read that times out", c.XReadGroup(ctx, read).Err(), redis.Nil)
	read.Block = time.Minute
	blocked := make(chan *redis.XStreamSliceCmd, 1)
	go func() { blocked <- c.XReadGroup(ctx, read) }()
	awaitBlocked(t, w.dial())
	expectResult(t, c.XAdd(ctx, addJob("1-0")), "1-0")
	expectResult(t, <-blocked, []redis.XStream{{Stream: "s", Messages: one}})

	expectResult(t, c.XClaim(ctx, &redis.XClaimArgs{Stream: "s", Group: "g", Consumer: "b", Messages: []string{"1-0"}}), one)
	claimed, next, err := c.XAutoClaim(ctx, &redis.XAutoClaimArgs{Stream: "s", Group: "g", Consumer: "c", Start: "0"}).Result()
	expectEqual(t, "XAUTOCLAIM", []any{claimed, next, err}, []any{one, "0-0", nil})
	expectResult(t, c.XPending(ctx, "s", "g"), &redis.XPending{Count: 1, Lower: "1-0", Higher: "1-0", Consumers: map[string]int64{"c": 1}})
	pending := resultOf(t, c.XPendingExt(ctx, &redis.XPendingExtArgs{Stream: "s", Group: "g", Start: "-", End: "+", Count: 9}))
	expectEqual(t, "XPENDING", pending, []redis.XPendingExt{{ID: "1-0", Consumer: "c", Idle: pending[0].Idle, RetryCount: 3}})

	expectResult(t, c.XNack(ctx, &redis.XNackArgs{Stream: "s", Group: "g", Mode: "FAIL", IDs: []string{"1-0"}}), 1)
	read.Claim = time.Hour
	again := resultOf(t, c.XReadGroup(ctx, read))[0].Messages[0]
	expectEqual(t, "a read with CLAIM", []any{again.ID, again.DeliveredCount}, []any{"1-0", int64(3)})
	expectResult(t, c.XAck(ctx, "s", "g", "1-0"), 1)
	expectResult(t, c.XRange(ctx, "s", "-", "+"), one)
	expectResult(t, c.XDelEx(ctx, "s", "ACKED", "1-0", "2-0"), []any{int64(1), int64(2)})
}

func TestGoRedisParsesXInfo(t *testing.T) {
	_, c := startGoRedis(t)
	ctx := t.Context()
	expectResult(t, c.XGroupCreateMkStream(ctx, "s", "g", "0"), "OK")
	expectEqual(t, "an empty stream's first entry", resultOf(t, c.XInfoStream(ctx, "s")).FirstEntry, redis.XMessage{})
	expectResult(t, c.XAdd(ctx, addJob("1-0")), "1-0")
	expectResult(t, c.XAdd(ctx, addJob("2-0")), "2-0")
	resultOf(t, c.XReadGroup(ctx, &redis.XReadGroupArgs{Group: "g", Consumer: "a", Streams: []string{"s", ">"}, Count: 1}))

	expectResult(t, c.XInfoStream(ctx, "s"), &redis.XInfoStream{
		Length: 2, RadixTreeKeys: 1, RadixTreeNodes: 1, Groups: 1, EntriesAdded: 2, IDMPDuration: 100, IDMPMaxSize: 100,
		LastGeneratedID: "2-0", MaxDeletedEntryID: "0-0", RecordedFirstEntryID: "1-0",
		FirstEntry: jobMessage("1-0"), LastEntry: jobMessage("2-0"),
	})
	expectResult(t, c.XInfoGroups(ctx, "s"), []redis.XInfoGroup{{Name: "g", Consumers: 1, Pending: 1, LastDeliveredID: "1-0", EntriesRead: 1, Lag: 1}})
	consumers := resultOf(t, c.XInfoConsumers(ctx, "s", "g"))
	expectEqual(t, "the consumers", consumers, []redis.XInfoConsumer{{Name: "a", Pending: 1, Idle: consumers[0].Idle, Inactive: consumers[0].Inactive}})

	full := resultOf(t, c.XInfoStreamFull(ctx, "s", 0))
	expectEqual(t, "the entries", full.Entries, []redis.XMessage{jobMessage("1-0"), jobMessage("2-0")})
	at := full.Groups[0].Pending[0].DeliveryTime
	if time.Since(at).Abs() > time.Hour {
		t.Errorf("the entry was delivered at %v", at)
	}
	expectEqual(t, "the groups", full.Groups, []redis.XInfoStreamGroup{{
		Name: "g", LastDeliveredID: "1-0", EntriesRead: 1, Lag: 1, PelCount: 1,
		Pending: []redis.XInfoStreamGroupPending{{ID: "1-0", Consumer: "a", DeliveryTime: at, DeliveryCount: 1}},
		Consumers: []redis.XInfoStreamConsumer{{
			Name: "a", SeenTime: at, ActiveTime: at, PelCount: 1,
			Pending: []redis.XInfoStreamConsumerPending{{ID: "1-0", DeliveryTime: at, DeliveryCount: 1}},
		}},
	}})
}

func TestGoRedisPipelinesAndTransactions(t *testing.T) {
	_, c := startGoRedis(t)
	ctx := t.Context()
	for i, pipe := range []redis.Pipeliner{c.Pipeline(), c.TxPipeline()} {
		id := fmt.Sprint(i+1, "-0")
		added, refused, length := pipe.XAdd(ctx, addJob(id)), pipe.XAdd(ctx, addJob(id)), pipe.XLen(ctx, "s")
		_, err := pipe.Exec(ctx)
		expectResult(t, added, id)
		expectContains(t, fmt.Sprint(refused.Err()), "equal or smaller")
		expectEqual(t, "the pipeline's error", err, refused.Err())
		expectResult(t, length, int64(i+1))
	}

	addWatching := func(meanwhile func()) error {
		return c.Watch(ctx, func(tx *redis.Tx) error {
			meanwhile()
			_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error { return pipe.XAdd(ctx, addJob("9-0")).Err() })
			return err
		}, "s")
	}
	if err := addWatching(func() { expectResult(t, c.XAdd(ctx, addJob("3-0")), "3-0") }); !errors.Is(err, redis.TxFailedErr) {
		t.Fatalf("a transaction on a changed stream returned %v", err)
	}
	must(t, addWatching(func() { expectResult(t, c.XLen(ctx, "s"), 3) }))
	expectResult(t, c.XRevRangeN(ctx, "s", "+", "-", 1), []redis.XMessage{jobMessage("9-0")})
}

func TestGoRedisPubSub(t *testing.T) {
	_, c := startGoRedis(t)
	ctx := t.Context()
	sub := c.Subscribe(ctx, "news.eu")
	defer sub.Close()
	expectNext := func(want any) {
		t.Helper()
		got, err := sub.ReceiveTimeout(ctx, time.Minute)
		must(t, err)
		expectEqual(t, "what the subscriber got", got, want)
	}
	expectNext(&redis.Subscription{Kind: "subscribe", Channel: "news.eu", Count: 1})
	must(t, sub.PSubscribe(ctx, "*.us"))
	expectNext(&redis.Subscription{Kind: "psubscribe", Channel: "*.us", Count: 2})
	must(t, sub.Ping(ctx, "there?"))
	expectNext(&redis.Pong{Payload: "there?"})
	expectResult(t, c.PubSubNumSub(ctx, "news.eu"), map[string]int64{"news.eu": 1})
	expectResult(t, c.Publish(ctx, "news.eu", "one"), 1)
	expectResult(t, c.Publish(ctx, "news.us", "two"), 1)
	expectNext(&redis.Message{Channel: "news.eu", Payload: "one"})
	expectNext(&redis.Message{Channel: "news.us", Pattern: "*.us", Payload: "two"})
}

func TestGoRedisDescribesClientsAndCommands(t *testing.T) {
	_, c := startGoRedis(t)
	ctx, conn := t.Context(), c.Conn()
	defer conn.Close()
	expectResult(t, conn.ClientSetName(ctx, "billing"), true)
	info := resultOf(t, conn.ClientInfo(ctx))
	expectEqual(t, "CLIENT INFO", []any{info.ID, info.Name, info.Resp, info.LibVer},
		[]any{resultOf(t, conn.ClientID(ctx)), "billing", 3, redis.Version()})
	expectContains(t, resultOf(t, c.ClientList(ctx)), fmt.Sprintf("id=%d addr=%s ", info.ID, info.Addr), " name=billing ")

	commands := resultOf(t, c.Command(ctx))
	xadd := commands["xadd"]
	expectEqual(t, "XADD's arity and keys", []int8{xadd.Arity, xadd.FirstKeyPos, xadd.LastKeyPos, xadd.StepCount}, []int8{-5, 1, 1, 1})
	expectEqual(t, "XADD writes", slices.Contains(xadd.Flags, "write"), true)
	expectEqual(t, "XRANGE only reads", commands["xrange"].ReadOnly, true)
	expectEqual(t, "Redis's version", resultOf(t, c.InfoMap(ctx, "server"))["Server"]["redis_version"], "8.8.0")
}
