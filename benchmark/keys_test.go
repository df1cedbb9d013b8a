//go:build linux

package benchmark

import (
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"
	"time"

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
				mostDisk = max(mostDisk, s.diskBytes(b))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(spent)/1e3/float64(overwrites*keys), "cpu-µs")
			b.ReportMetric(dialRESP(b, s).storageInfo(b, "longest_checkpoint_pause_usec")/1e3, "pause-ms")
			b.ReportMetric(float64(s.peak(b))/(1<<20), "peak-MiB")
			b.ReportMetric(mostDisk/live, "most-disk/live")

			s.processes[0].Kill()
			began := time.Now()
			s.restart()
			b.ReportMetric(time.Since(began).Seconds(), "restart-s")
			b.ReportMetric(s.cpu(b).Seconds(), "restart-cpu-s")
			conn := dialRESP(b, s)
			conn.send(resptest.Encode(nil, "XLEN", "s"))
			expectCount(b, "keys after the restart", conn.header(':'), keys)
			b.ReportMetric(s.diskBytesAtRest(b)/live, "disk/live")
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

// diskBytesAtRest is diskBytes once that has not changed for three seconds.
func (s *server) diskBytesAtRest(t testing.TB) float64 {
	for before := s.diskBytes(t); ; {
		time.Sleep(3 * time.Second)
		now := s.diskBytes(t)
		if now == before {
			return now
		}
		before = now
	}
}

// diskBytes returns the size of the files in the data directory.
func (s *server) diskBytes(t testing.TB) (bytes float64) {
	must(t, filepath.WalkDir(filepath.Join(s.dir, "data"), func(_ string, file fs.DirEntry, err error) error {
		if err != nil {
			return err
		} else if info, err := file.Info(); err == nil && !file.IsDir() { // it may have been deleted
			bytes += float64(info.Size())
		}
		return nil
	}))
	return bytes
}
