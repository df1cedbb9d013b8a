package nats

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

// The rights are those that docs/key-value.md gives.
const bucketUsers = `
users:
  - {name: ops, password: a long password, admin: true}
  - {name: owner, password: a long password, streams: {manage: [KV_own]}, subjects: {read: ["$KV.own.>"], write: ["$KV.own.>"]}}
  - {name: app, password: a long password, streams: {read: [KV_mine, OBJ_mine]}, subjects: {write: ["$KV.mine.>", "$O.mine.>"]}}
  - {name: viewer, password: a long password, streams: {read: [KV_mine]}}
`

func TestRightsToOneBucket(t *testing.T) {
	t.Parallel()
	b, ctx := adaptertest.Start(t, "adapters: ["+testItem+"]"+bucketUsers, Type), t.Context()
	as := func(user string) jetstream.JetStream {
		nc := must(nats.Connect(b.Addr(), nats.NoReconnect(), nats.UserInfo(user, "a long password")))(t)
		t.Cleanup(nc.Close)
		return must(jetstream.New(nc, jetstream.WithDefaultTimeout(patience)))(t)
	}
	refused := func(_ any, err error) {
		t.Helper()
		equal(t, strings.Contains(fmt.Sprint(err), "permissions violation"), true)
	}
	ops, app := as("ops"), as("app")
	for _, name := range []string{"mine", "theirs"} {
		must(must(ops.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, History: 3}))(t).PutString(ctx, "k", name))(t)
		must(ops.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name}))(t)
	}

	kv := must(app.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "mine", History: 3}))(t)
	must(kv.Update(ctx, "k", []byte("2"), 1))(t)
	must(kv.Create(ctx, "gone", nil))(t)
	equal(t, kv.Purge(ctx, "gone"), nil)
	equal(t, kv.PurgeDeletes(ctx, jetstream.DeleteMarkersOlderThan(-1)), nil)
	equal(t, len(must(kv.History(ctx, "k"))(t)), 2)
	equal(t, must(kv.Keys(ctx))(t), []string{"k"})
	store := must(app.ObjectStore(ctx, "mine"))(t)
	for _, content := range []string{"first", "second"} {
		must(store.PutString(ctx, "file", content))(t)
		equal(t, must(store.GetString(ctx, "file"))(t), content)
	}
	equal(t, store.Delete(ctx, "file"), nil)
	objects := must(app.Stream(ctx, "OBJ_mine"))(t)
	equal(t, objects.CachedInfo().State.Msgs, 1) // no chunk is left behind

	refused(app.KeyValue(ctx, "theirs"))
	for _, stream := range []string{"KV_theirs", "KV_missing"} {
		m := must(app.Conn().Request("$JS.API.DIRECT.GET."+stream+".$KV.theirs.k", nil, patience))(t)
		equal(t, m.Header.Get("Status")+string(m.Data), "403")
	}
	refused(nil, app.DeleteKeyValue(ctx, "mine"))
	refused(nil, store.Seal(ctx))
	refused(nil, objects.Purge(ctx))
	refused(nil, objects.Purge(ctx, jetstream.WithPurgeSubject("$O.mine.>")))
	refused(app.PublishMsg(ctx, &nats.Msg{Subject: "$KV.mine.k", Header: nats.Header{"Nats-Rollup": {"all"}}}))

	viewer := as("viewer")
	equal(t, string(must(must(viewer.KeyValue(ctx, "mine"))(t).Get(ctx, "k"))(t).Value()), "2")
	refused(nil, must(viewer.Stream(ctx, "KV_mine"))(t).Purge(ctx, jetstream.WithPurgeSubject("$KV.mine.k")))

	owner := as("owner")
	refused(owner.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "own", RePublish: &jetstream.RePublish{Source: "$KV.own.>", Destination: "$KV.theirs.>"}}))
	must(owner.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "own"}))(t)
	equal(t, owner.DeleteKeyValue(ctx, "own"), nil)
}

func TestDirectGetsWaitForTheirClient(t *testing.T) {
	s := start(t, "")
	stream := must(s.js.CreateStream(s.ctx, jetstream.StreamConfig{Name: "s", AllowDirect: true}))(t)
	value := bytes.Repeat([]byte("v"), 1000<<10)
	for range 20 {
		must(s.js.Publish(s.ctx, "s", value))(t)
	}
	inbox := must(s.nc.SubscribeSync(nats.NewInbox()))(t)
	equal(t, inbox.SetPendingLimits(-1, -1), nil)
	const gets = 80 // more than a slow consumer may leave unread
	for range gets {
		equal(t, s.nc.PublishRequest("$JS.API.DIRECT.GET.s.s", inbox.Subject, nil), nil)
	}
	for range gets {
		equal(t, len(must(inbox.NextMsg(patience))(t).Data), len(value))
	}

	equal(t, s.nc.PublishRequest("$JS.API.DIRECT.GET.s", inbox.Subject, []byte(`{"seq":1,"batch":1000,"max_bytes":1000000000}`)), nil)
	m := must(inbox.NextMsg(patience))(t)
	for len(m.Data) > 0 {
		m = must(inbox.NextMsg(patience))(t)
	}
	equal(t, []string{m.Header.Get("Description"), m.Header.Get("Nats-Last-Sequence"), m.Header.Get("Nats-Num-Pending")}, []string{"EOB", "17", "3"})

	must(s.js.PublishMsg(s.ctx, &nats.Msg{Subject: "s", Header: nats.Header{"Status": {"404"}}}))(t)
	equal(t, must(stream.GetMsg(s.ctx, 21))(t).Header.Get("Entry-Status"), "404")
}

func TestRepublishingEndsALoop(t *testing.T) {
	s := start(t, "")
	for name, other := range map[string]string{"a": "b", "b": "a"} {
		must(s.js.CreateStream(s.ctx, jetstream.StreamConfig{Name: name, RePublish: &jetstream.RePublish{Source: name, Destination: other}}))(t)
	}
	for _, want := range []uint64{1, 6} {
		equal(t, must(s.js.Publish(s.ctx, "a", nil))(t).Sequence, want)
	}
	equal(t, ask(s, func(tx *broker.Tx) (core.StreamInfo, error) { return tx.Stream("b") }).Len, 8)
}

func TestEnsuringAStreamKeepsItsLimitPerSubject(t *testing.T) {
	s := start(t, "streams: {s: {subjects: [s.>], retention: {max_entries: 9, max_per_subject: 1, refuse_per_subject: true}}}")
	asked := jetstream.StreamConfig{Name: "s", Storage: jetstream.MemoryStorage, AllowDirect: true}
	config := must(s.js.CreateStream(s.ctx, asked))(t).CachedInfo().Config
	config.Description = "edited"
	for _, config := range []jetstream.StreamConfig{config, asked} {
		must(s.js.UpdateStream(s.ctx, config))(t)
		equal(t, ask(s, func(tx *broker.Tx) (core.Retention, error) { return tx.Retention("s") }), core.Retention{MaxEntries: 9, MaxPerSubject: 1, RefusePerSubject: true})
	}
	must(s.js.Publish(s.ctx, "s.a", nil))(t)
	_, err := s.js.Publish(s.ctx, "s.a", nil)
	equal(t, errors.Is(err, &jetstream.APIError{ErrorCode: 10077}), true)
}

func TestStoredHeadersDoNotPassForAPosition(t *testing.T) {
	s := start(t, "")
	bucket := func(name, to string) jetstream.KeyValue {
		copies := &jetstream.RePublish{Source: "$KV." + name + ".>", Destination: to}
		return must(s.js.CreateKeyValue(s.ctx, jetstream.KeyValueConfig{Bucket: name, RePublish: copies}))(t)
	}
	a, b, copies := bucket("a", "$KV.b.>"), bucket("b", "copies.>"), s.listen("copies.k", "")
	must(s.js.PublishMsg(s.ctx, &nats.Msg{Subject: "$KV.b.other", Header: nats.Header{"Nats-Sequence": {"999"}}}))(t)
	equal(t, must(b.Get(s.ctx, "other"))(t).Revision(), 1)
	must(a.PutString(s.ctx, "k", "v"))(t)
	equal(t, s.hear(copies, "v").Header.Values("Nats-Stream"), []string{"KV_b"})
	must(b.Update(s.ctx, "k", nil, must(b.Get(s.ctx, "k"))(t).Revision()))(t)
}

func TestLongSubjectsComeInShorterPages(t *testing.T) {
	s := start(t, "")
	entries := make([][][]byte, 2200)
	for i := range entries {
		entries[i] = [][]byte{[]byte(core.SubjectField), fmt.Appendf(nil, "%04000d", i)}
	}
	ask(s, func(tx *broker.Tx) ([]core.ID, error) { return tx.AppendAll("s", entries) })
	equal(t, len(must(s.nc.Request("$JS.API.STREAM.INFO.s", []byte(`{"subjects_filter":">"}`), patience))(t).Data) < 8<<20+1<<15, true)
	equal(t, len(must(must(s.js.Stream(s.ctx, "s"))(t).Info(s.ctx, jetstream.WithSubjectFilter(">")))(t).State.Subjects), len(entries))
}

func TestSubjectsThatAreSpelledAlikeCountAsOne(t *testing.T) {
	s := start(t, "")
	for _, subject := range []string{"a b", "a%20b", "c"} {
		s.add("s", core.ID{}, core.SubjectField, subject)
	}
	info := must(must(s.js.Stream(s.ctx, "s"))(t).Info(s.ctx, jetstream.WithSubjectFilter(">")))(t)
	equal(t, info.State.Subjects, map[string]uint64{"a%20b": 2, "c": 1})
}

func TestMarkerHeadersDoNotIndexAPlainStream(t *testing.T) {
	s := start(t, "")
	stream := must(s.js.CreateStream(s.ctx, jetstream.StreamConfig{Name: "s"}))(t)
	must(s.js.PublishMsg(s.ctx, &nats.Msg{Subject: "s", Header: nats.Header{"KV-Operation": {"PURGE"}, "Nats-Marker-Reason": {"MaxAge"}}}))(t)
	equal(t, must(stream.Info(s.ctx))(t).State.NumSubjects, 0)
}

func TestNoPubAckOnceTheStreamHasLostTheSubject(t *testing.T) {
	s := start(t, "")
	must(s.js.CreateStream(s.ctx, jetstream.StreamConfig{Name: "s", Subjects: []string{"s.>"}}))(t)
	entries := slices.Repeat([][][]byte{{[]byte(core.SubjectField), []byte("s.old")}}, 100_000)
	ask(s, func(tx *broker.Tx) ([]core.ID, error) { return tx.AppendAll("s", entries) })
	future := must(s.js.PublishAsync("s.new", nil, jetstream.WithExpectLastSequencePerSubject(0)))(t)
	// The check of the expectation starts an index, and lets others run while it scans.
	for moved := false; !moved && s.ctx.Err() == nil; runtime.Gosched() {
		moved = ask(s, func(tx *broker.Tx) (bool, error) {
			if tx.IndexUsage().Memory == 0 {
				return false, nil
			}
			return true, tx.SetSubjects("s", []string{"other"})
		})
	}
	stored := int64(len(entries))
	select {
	case <-future.Ok():
		stored++
	case <-future.Err():
	}
	equal(t, ask(s, func(tx *broker.Tx) (core.StreamInfo, error) { return tx.Stream("s") }).Len, stored)
}
