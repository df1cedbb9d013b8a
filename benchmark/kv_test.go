//go:build linux

package benchmark

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// kvCallers share natsClients connections. Each waits for one answer before it asks again.
	kvCallers = 50
	// keysPerCall sizes the bucket, which then has a million keys in a full run.
	keysPerCall = 4
)

// valueOf returns a key's value, which does not compress.
func valueOf(key int) []byte {
	value, random := make([]byte, usualSize), rand.NewPCG(uint64(key), 1)
	for i := range value {
		value[i] = byte(random.Uint64())
	}
	return value
}

func kvPut(t testing.TB, s *server, calls int) result {
	return onRandomKeys(t, s, calls, func(ctx context.Context, kv jetstream.KeyValue, key int) error {
		_, err := kv.Put(ctx, strconv.Itoa(key), valueOf(key))
		return err
	})
}

func kvGet(t testing.TB, s *server, calls int) result {
	return onRandomKeys(t, s, calls, func(ctx context.Context, kv jetstream.KeyValue, key int) error {
		entry, err := kv.Get(ctx, strconv.Itoa(key))
		if err == nil && !bytes.Equal(entry.Value(), valueOf(key)) {
			err = fmt.Errorf("key %d has the wrong value", key)
		}
		return err
	})
}

// onRandomKeys fills a bucket, and then times calls on its keys.
func onRandomKeys(t testing.TB, s *server, calls int, call func(context.Context, jetstream.KeyValue, int) error) result {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Minute)
	defer cancel()
	keys, each := keysPerCall*calls, max(calls/kvCallers, 1)
	fillBucket(ctx, t, connectJetStream(t, s), keys)
	buckets := make([]jetstream.KeyValue, natsClients)
	for i := range buckets {
		var err error
		buckets[i], err = connectJetStream(t, s).KeyValue(ctx, "bench")
		must(t, err)
	}
	waits, failures := make([]time.Duration, each*kvCallers), make([]error, kvCallers)
	r := s.timed(t, len(waits), func() result {
		var callers sync.WaitGroup
		for c := range kvCallers {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(uint64(c), 2))
				for i := 0; i < each && failures[c] == nil; i++ {
					began := time.Now()
					failures[c] = call(ctx, buckets[c%natsClients], random.IntN(keys))
					waits[c*each+i] = time.Since(began)
				}
			})
		}
		callers.Wait()
		return result{}
	})
	must(t, errors.Join(failures...))
	status, err := buckets[0].Status(ctx)
	must(t, err)
	expectCount(t, "values kept", int(status.Values()), keys)
	slices.Sort(waits)
	r.p50, r.p99 = waits[len(waits)/2], waits[len(waits)*99/100]
	return r
}

func fillBucket(ctx context.Context, t testing.TB, js jetstream.JetStream, keys int) {
	_, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "bench"})
	must(t, err)
	for key := range keys {
		_, err := js.PublishAsync("$KV.bench."+strconv.Itoa(key), valueOf(key), jetstream.WithStallWait(time.Minute))
		must(t, err)
	}
	select {
	case <-js.PublishAsyncComplete():
	case <-ctx.Done():
		t.Fatal("the bucket was not filled in time")
	}
}
