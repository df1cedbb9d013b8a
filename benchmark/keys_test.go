//go:build linux

package benchmark

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

const bucketPrefix = "$KV.bench."

func keyName(i int) string { return "user." + strconv.Itoa(1_000_000+i) }

// BenchmarkKeys writes a million keys, and then twenty times as many new values. The values do not compress.
func BenchmarkKeys(b *testing.B) {
	const overwrites, hotKeys = 20, 100
	keys := max(int(1e6**scale), hotKeys)
	random := rand.New(rand.NewPCG(1, 1))
	for _, order := range []struct {
		name string
		key  func(i int) int
	}{
		{"in-order", func(i int) int { return i }},
		{"random", func(int) int { return random.IntN(keys) }},
		{"hot", func(i int) int { // 19 of 20 writes go to a few keys
			if i%overwrites == 0 {
				return random.IntN(keys)
			}
			return random.IntN(hotKeys)
		}},
	} {
		b.Run(order.name, func(b *testing.B) {
			s := weir("streams: {s: {retention: {max_per_subject: 1}}}")(b)
			live := float64(keys * (len(bucketPrefix+keyName(0)) + usualSize))
			dialRESP(b, s).putKeys(b, keys, func(i int) int { return i })
			var spent time.Duration
			var mostDisk float64
			for range overwrites {
				spent += s.cpuDuring(b, func() { dialRESP(b, s).putKeys(b, keys, order.key) })
				mostDisk = max(mostDisk, s.diskBytes(b, ""))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(spent)/1e3/float64(overwrites*keys), "cpu-µs")
			b.ReportMetric(dialRESP(b, s).storageInfo(b, "longest_checkpoint_pause_usec")/1e3, "pause-ms")
			b.ReportMetric(float64(s.peak(b))/(1<<20), "peak-MiB")
			b.ReportMetric(mostDisk/live, "most-disk/live")
			for _, folder := range []string{"blocks", "state", "log"} {
				b.ReportMetric(s.diskBytes(b, folder)/live, folder+"/live")
			}

			s.processes[0].Kill()
			began := time.Now()
			s.restart()
			b.ReportMetric(time.Since(began).Seconds(), "restart-s")
			b.ReportMetric(s.cpu(b).Seconds(), "restart-cpu-s")
			conn := dialRESP(b, s)
			conn.send(resptest.Encode(nil, "XLEN", "s"))
			expectCount(b, "keys after the restart", conn.header(':'), keys)
		})
	}
}

// putKeys appends n entries in pipelines, each on the subject of a key.
func (c *respConn) putKeys(t testing.TB, n int, key func(i int) int) {
	const pipeline = 1000
	var requests []byte
	value, random := make([]byte, usualSize), rand.NewChaCha8([32]byte{byte(rand.Int())})
	for first := 0; first < n; first += pipeline {
		end := min(first+pipeline, n)
		requests = requests[:0]
		for i := first; i < end; i++ {
			_, _ = random.Read(value)
			requests = resptest.Encode(requests, "XADD", "s", "*", "_subject", bucketPrefix+keyName(key(i)), "data", string(value))
		}
		c.send(requests)
		for range end - first {
			c.bulk()
		}
	}
	must(t, c.err)
}

// diskBytes returns the size of the files in a folder of the data directory.
func (s *server) diskBytes(t testing.TB, folder string) (bytes float64) {
	must(t, filepath.WalkDir(filepath.Join(s.dir, "data", folder), func(_ string, file fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if info, err := file.Info(); err == nil && !file.IsDir() { // it may have been deleted
			bytes += float64(info.Size())
		}
		return nil
	}))
	return bytes
}

// fillBucket makes a bucket with that many keys, and returns a client of it for each connection.
func fillBucket(t testing.TB, s *server, keys int) (connections []jetstream.JetStream) {
	for range natsClients {
		connections = append(connections, connectJetStream(t, s))
	}
	_, err := connections[0].CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "bench"})
	must(t, err)
	putAsync(t, connections, keys, func(i int) int { return i })
	return connections
}

// putAsync puts n values, in batches of 500. Its latency is that of a batch.
func putAsync(t testing.TB, connections []jetstream.JetStream, n int, key func(i int) int) result {
	const batch = 500
	return clients(t, len(connections), func(client int) (latencies []time.Duration, _ error) {
		value, random := make([]byte, usualSize), rand.NewChaCha8([32]byte{byte(client)})
		for i := client; i < n; {
			began, acks := time.Now(), make([]jetstream.PubAckFuture, 0, batch)
			for ; i < n && len(acks) < batch; i += len(connections) {
				_, _ = random.Read(value)
				ack, err := connections[client].PublishAsync(bucketPrefix+keyName(key(i)), value)
				if acks = append(acks, ack); err != nil {
					return nil, err
				}
			}
			for _, ack := range acks {
				select {
				case <-ack.Ok():
				case err := <-ack.Err():
					return nil, err
				}
			}
			latencies = append(latencies, time.Since(began))
		}
		return latencies, nil
	})
}

// kvPut overwrites random keys of a bucket that has as many keys as there are puts.
func kvPut(t testing.TB, s *server, entries int) result {
	connections := fillBucket(t, s, entries)
	r := s.timed(t, entries, func() result {
		return putAsync(t, connections, entries, func(int) int { return rand.IntN(entries) })
	})
	stream, err := connections[0].Stream(t.Context(), "KV_bench")
	must(t, err)
	expectCount(t, "keys stored", int(stream.CachedInfo().State.Msgs), entries)
	return r
}

// kvGet gets random keys of a bucket that has five times as many keys as there are gets.
func kvGet(t testing.TB, s *server, entries int) result {
	const workers, keysPerGet = 50, 5
	connections, each := fillBucket(t, s, keysPerGet*entries), max(entries/workers, 1)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return s.timed(t, each*workers, func() result {
		return clients(t, workers, func(i int) (latencies []time.Duration, _ error) {
			bucket, err := connections[i%len(connections)].KeyValue(ctx, "bench")
			for err == nil && len(latencies) < each {
				var entry jetstream.KeyValueEntry
				began := time.Now()
				if entry, err = bucket.Get(ctx, keyName(rand.IntN(keysPerGet*entries))); err == nil && len(entry.Value()) != usualSize {
					err = fmt.Errorf("%s has %d bytes", entry.Key(), len(entry.Value()))
				}
				latencies = append(latencies, time.Since(began))
			}
			return latencies, err
		})
	})
}
