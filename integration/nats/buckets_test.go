package nats

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/testserver"
)

func (s *scene) bucket(config jetstream.KeyValueConfig) jetstream.KeyValue {
	s.Helper()
	config.Bucket = s.name
	return must(s.js().CreateKeyValue(s.ctx, config))(s)
}

func spell(e jetstream.KeyValueEntry) string {
	if e == nil {
		return "current"
	}
	return fmt.Sprintf("%d %v %s=%s", e.Revision(), e.Operation(), e.Key(), e.Value())
}

// sees checks a watcher's next updates.
func (s *scene) sees(w jetstream.KeyWatcher, want ...string) {
	s.Helper()
	for _, update := range want {
		equal(s, "the update", spell(receive(s, "an update", w.Updates())), update)
	}
}

var buckets = []scenario{
	{"a key expires, and its watcher is told", func(s *scene) {
		kv := s.bucket(jetstream.KeyValueConfig{LimitMarkerTTL: time.Hour})
		w := must(kv.WatchAll(s.ctx))(s)
		s.sees(w, "current")
		must(kv.Create(s.ctx, "lock", []byte("ann"), jetstream.KeyTTL(time.Second)))(s)
		s.sees(w, "1 KeyValuePutOp lock=ann", "2 KeyValuePurgeOp lock=")
		equal(s, "the revision", must(kv.Create(s.ctx, "lock", []byte("bob")))(s), 3)
	}},
	{"a bucket's revisions and history", func(s *scene) {
		kv := s.bucket(jetstream.KeyValueConfig{History: 2})
		equal(s, "the revision", must(kv.Create(s.ctx, "a", []byte("1")))(s), 1)
		s.is(errorOf(kv.Create(s.ctx, "a", nil)), jetstream.ErrKeyExists)
		must(kv.PutString(s.ctx, "b.c", "2"))(s)
		s.refused(errorOf(kv.Update(s.ctx, "a", nil, 2)), 10071)
		must(kv.Update(s.ctx, "a", []byte("3"), 1))(s)
		equal(s, "the value", spell(must(kv.Get(s.ctx, "a"))(s)), "3 KeyValuePutOp a=3")
		equal(s, "the earlier value", spell(must(kv.GetRevision(s.ctx, "a", 1))(s)), "1 KeyValuePutOp a=1")
		s.ok(kv.Delete(s.ctx, "a"))
		s.is(errorOf(kv.Get(s.ctx, "a")), jetstream.ErrKeyNotFound)
		history := must(kv.History(s.ctx, "a"))(s)
		equal(s, "the history", []any{len(history), spell(history[0]), spell(history[1])}, []any{2, "3 KeyValuePutOp a=3", "4 KeyValueDeleteOp a="})
		equal(s, "the keys", must(kv.Keys(s.ctx))(s), []string{"b.c"})
		s.ok(kv.Purge(s.ctx, "b.c"))
		equal(s, "the values", must(kv.Status(s.ctx))(s).Values(), 3)
		s.ok(kv.PurgeDeletes(s.ctx, jetstream.DeleteMarkersOlderThan(-1)))
		equal(s, "the values", must(kv.Status(s.ctx))(s).Values(), 0)
	}},
	{"a watcher gets the present values and then the changes", func(s *scene) {
		kv := s.bucket(jetstream.KeyValueConfig{History: 5})
		for i, key := range []string{"k.a", "k.b", "other", "k.a"} {
			must(kv.PutString(s.ctx, key, fmt.Sprint(i)))(s)
		}
		w := must(kv.Watch(s.ctx, "k.*"))(s)
		s.sees(w, "2 KeyValuePutOp k.b=1", "4 KeyValuePutOp k.a=3", "current")
		must(kv.PutString(s.ctx, "other", ""))(s)
		s.ok(kv.Delete(s.ctx, "k.b"))
		s.sees(w, "6 KeyValueDeleteOp k.b=")
	}},
	{"an object store", func(s *scene) {
		store := must(s.js().CreateObjectStore(s.ctx, jetstream.ObjectStoreConfig{Bucket: s.name}))(s)
		large := testserver.Noise(1, 300<<10)
		must(store.PutString(s.ctx, "a", "replaced"))(s)
		must(store.PutString(s.ctx, "b", "deleted"))(s)
		equal(s, "the chunks", must(store.PutString(s.ctx, "a", large))(s).Chunks, 3)
		s.ok(store.Delete(s.ctx, "b"))
		equal(s, "the object is whole", must(store.GetString(s.ctx, "a"))(s) == large, true)
		equal(s, "the objects", len(must(store.List(s.ctx))(s)), 1)
		equal(s, "the chunks and descriptions", must(s.js().Stream(s.ctx, "OBJ_"+s.name))(s).CachedInfo().State.Msgs, 5)
		s.ok(store.Seal(s.ctx))
		s.refused(errorOf(store.PutString(s.ctx, "c", "")), 10109)
		equal(s, "the object is whole", must(store.GetString(s.ctx, "a"))(s) == large, true)
	}},
	{"the older API's bucket and object store", func(s *scene) {
		js := must(s.conn().JetStream(nats.MaxWait(patience)))(s)
		kv := must(js.CreateKeyValue(&nats.KeyValueConfig{Bucket: s.name, History: 3}))(s)
		must(kv.Create("a", []byte("1")))(s)
		must(kv.Update("a", []byte("2"), 1))(s)
		equal(s, "the value", string(must(kv.Get("a"))(s).Value()), "2")
		equal(s, "the history", len(must(kv.History("a"))(s)), 2)
		equal(s, "the keys", must(kv.Keys())(s), []string{"a"})
		s.ok(kv.Purge("a"))
		s.is(errorOf(kv.Get("a")), nats.ErrKeyNotFound)

		store := must(js.CreateObjectStore(&nats.ObjectStoreConfig{Bucket: s.name}))(s)
		must(store.AddLink("link", must(store.PutString("a", "text"))(s)))(s)
		equal(s, "the object", must(store.GetString("link"))(s), "text")
	}},
	{"nats kv", func(s *scene) {
		s.prints("kv add @ --history 3 --marker-ttl 1m --compress", "History Kept: 3", "Per-Key TTL Supported: true", "Compressed: true")
		s.cli("kv create @ a one")
		s.cli("kv update @ a two 1")
		s.cli("kv put @ b three")
		equal(s, "the value", s.cli("kv get @ a --raw"), "two")
		s.prints("kv history @ a", "one", "two")
		s.cli("kv del @ a --force")
		equal(s, "the keys", s.cli("kv ls @"), "b\n")
		s.cli("kv compact @ --force")
		s.cli("kv rm @ --force")
		s.is(errorOf(s.js().KeyValue(s.ctx, s.name)), jetstream.ErrBucketNotFound)
	}},
	{"nats object", func(s *scene) {
		in, out, content := filepath.Join(s.TempDir(), "in"), filepath.Join(s.TempDir(), "out"), testserver.Noise(2, 200<<10)
		s.ok(os.WriteFile(in, []byte(content), 0o600))
		s.cli("object add @")
		s.prints("object put @ "+in+" --name a --no-progress", "Chunks: 2")
		s.prints("object ls @", "│ a │")
		s.prints("object seal @ --force", "Sealed: true")
		s.cli("object get @ a --no-progress --output " + out)
		equal(s, "the file is whole", string(must(os.ReadFile(out))(s)) == content, true)
	}},
}
