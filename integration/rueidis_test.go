package integration

import (
	"context"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func startRueidis(t *testing.T) (*weir, rueidis.Client) {
	w := startWeir(t, respOnly)
	client, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{w.addr("resp")}})
	must(t, err)
	t.Cleanup(client.Close)
	return w, client
}

// expectParsed checks what one of a result's methods makes of it.
func expectParsed[T any](t *testing.T, result rueidis.RedisResult, parse func(rueidis.RedisResult) (T, error), want T) {
	t.Helper()
	got, err := parse(result)
	must(t, err)
	expectEqual(t, "the reply", got, want)
}

var (
	asText    = rueidis.RedisResult.ToString
	asNumber  = rueidis.RedisResult.AsInt64
	asEntries = rueidis.RedisResult.AsXRange
)

func TestRueidisWorksAGroup(t *testing.T) {
	w, c := startRueidis(t)
	do := func(cmd rueidis.Completed) rueidis.RedisResult { return c.Do(t.Context(), cmd) }
	one := []rueidis.XRangeEntry{{ID: "1-0", FieldValues: map[string]string{"job": "one"}}}
	expectParsed(t, do(c.B().XgroupCreate().Key("s").Group("g").Id("$").Mkstream().Build()), asText, "OK")
	expectEqual(t, "BUSYGROUP", rueidis.IsRedisBusyGroup(do(c.B().XgroupCreate().Key("s").Group("g").Id("$").Build()).Error()), true)

	read := func(wait int64) rueidis.RedisResult {
		return do(c.B().Xreadgroup().Group("g", "a").Block(wait).Streams().Key("s").Id(">").Build())
	}
	expectEqual(t, "a read times out", rueidis.IsRedisNil(read(1).Error()), true)
	blocked := make(chan rueidis.RedisResult, 1)
	go func() { blocked <- read(60_000) }()
	awaitBlocked(t, w.dial())
	expectParsed(t, do(c.B().Xadd().Key("s").Id("1-0").FieldValue().FieldValue("job", "one").Build()), asText, "1-0")
	expectParsed(t, <-blocked, rueidis.RedisResult.AsXRead, map[string][]rueidis.XRangeEntry{"s": one})
	expectParsed(t, do(c.B().Xclaim().Key("s").Group("g").Consumer("b").MinIdleTime("0").Id("1-0").Build()), asEntries, one)

	info, err := do(c.B().XinfoStream().Key("s").Build()).AsMap()
	must(t, err)
	first, err := new(info["first-entry"]).AsXRangeEntry()
	must(t, err)
	expectEqual(t, "the first entry", first, one[0])
	full, err := do(c.B().XinfoStream().Key("s").Full().Build()).AsMap()
	must(t, err)
	entries, err := new(full["entries"]).AsXRange()
	must(t, err)
	expectEqual(t, "the entries", entries, one)
	expectParsed(t, do(c.B().XinfoGroups().Key("s").Build()), pendingByName, map[any]any{"g": int64(1)})
	expectParsed(t, do(c.B().XinfoConsumers().Key("s").Group("g").Build()), pendingByName, map[any]any{"a": int64(0), "b": int64(1)})

	results := c.DoMulti(t.Context(), c.B().Multi().Build(),
		c.B().Xack().Key("s").Group("g").Id("1-0").Build(),
		c.B().Xadd().Key("done").Id("1-0").FieldValue().FieldValue("job", "one").Build(),
		c.B().Exec().Build(), c.B().Xlen().Key("done").Build())
	expectParsed(t, results[3], rueidis.RedisResult.ToAny, any([]any{int64(1), "1-0"}))
	expectParsed(t, results[4], asNumber, 1)
}

// pendingByName parses XINFO's list of groups or of consumers.
func pendingByName(result rueidis.RedisResult) (map[any]any, error) {
	list, err := result.ToAny()
	if err != nil {
		return nil, err
	}
	pending := map[any]any{}
	for _, item := range list.([]any) {
		fields := item.(map[string]any)
		pending[fields["name"]] = fields["pending"]
	}
	return pending, nil
}

func TestRueidisPubSub(t *testing.T) {
	_, c := startRueidis(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	received := make(chan []rueidis.PubSubMessage, 1)
	go func() {
		var messages []rueidis.PubSubMessage
		_ = c.Receive(ctx, c.B().Subscribe().Channel("news").Build(), func(m rueidis.PubSubMessage) {
			messages = append(messages, m)
			cancel()
		})
		received <- messages
	}()
	testserver.Eventually(t, "a message to find its subscriber", func() bool {
		receivers, err := c.Do(t.Context(), c.B().Publish().Channel("news").Message("hello").Build()).AsInt64()
		must(t, err)
		return receivers == 1
	})
	expectEqual(t, "the messages", <-received, []rueidis.PubSubMessage{{Channel: "news", Message: "hello"}})
}

func TestRueidisCacheIsInvalidated(t *testing.T) {
	w, c := startRueidis(t)
	other := w.dial()
	for _, change := range []struct{ command, reply string }{
		{"XADD s 1-0 n 1", `"1-0"`}, {"XADD s 2-0 n 2", `"2-0"`}, {"XDEL s 1-0", ":1"}, {"FLUSHALL", "+OK"},
	} {
		length := func() rueidis.RedisResult {
			return c.DoCache(t.Context(), rueidis.Cacheable(c.B().Xlen().Key("s").Build()), time.Hour)
		}
		before, err := length().AsInt64()
		must(t, err)
		expectEqual(t, "a second read comes from the cache", length().IsCacheHit(), true)
		other.Expect(change.command, change.reply)
		testserver.Eventually(t, change.command+" to reach the cache", func() bool {
			after, err := length().AsInt64()
			must(t, err)
			return after != before
		})
	}
}
