//go:build linux

package benchmark

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// sendAll sends n requests that each have a string for a reply, in pipelines.
func sendAll(t testing.TB, s *server, n int, request func(dst []byte) []byte) {
	conn := dialRESP(t, s)
	for requests := []byte(nil); n > 0; {
		count := 0
		for requests = requests[:0]; count < n && len(requests) < 256<<10; count++ {
			requests = request(requests)
		}
		conn.send(requests)
		for range count {
			conn.bulk()
		}
		n -= count
	}
	must(t, conn.err)
}

func storageInfo(t testing.TB, c *resptest.Conn, name string) float64 {
	_, rest, _ := strings.Cut(c.Do("INFO", "storage").Text, name+":")
	return number(t, strings.Fields(rest)[0])
}

// BenchmarkCompression stores 256 MiB, and reports the bytes of block files for each byte of payload in them.
func BenchmarkCompression(b *testing.B) {
	for _, load := range []struct {
		name string
		next payloads
	}{{"json", jsonEvents()}, {"random-384B", randomBytes(384)}, {"random-64KiB", randomBytes(64 << 10)}} {
		b.Run(load.name, func(b *testing.B) {
			s, sent := weir("")(b), 0
			c := resptest.Dial(b, s.addrs["resp"])
			add := func(dst []byte) []byte {
				value := load.next()
				sent += len(value)
				return resptest.Encode(dst, "XADD", "s", "*", "data", string(value))
			}
			spent := s.cpuDuring(b, func() {
				for sent < 256<<20 {
					sendAll(b, s, 1024, add)
				}
				// An entry that is trimmed at once fills the log without adding a block.
				for storageInfo(b, c, "unwritten_bytes") > 0 {
					c.Do("XADD", "filler", "MAXLEN", "0", "*", "data", strings.Repeat("x", 1<<20))
				}
			})
			b.ReportMetric(storageInfo(b, c, "block_bytes")/float64(sent), "disk-B/B")
			b.ReportMetric(float64(spent)/float64(sent), "cpu-ns/B")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkCrowdDelays appends delayed entries of 1 KiB that are due at one time, or at random within a second. They
// do not fit in memory. It reports the time from the first due time until all are in their stream.
func BenchmarkCrowdDelays(b *testing.B) {
	for _, spread := range []int64{1, 1000} {
		b.Run(fmt.Sprintf("within-%dms", spread), func(b *testing.B) {
			atSizes(b, []int{30_000, 300_000}, func(b *testing.B, n int) {
				s, next, random := weir("")(b), jsonEvents(), rand.New(rand.NewPCG(1, 0))
				due := time.Now().Add(time.Second + time.Duration(n)**delayLead)
				stored := s.cpuDuring(b, func() {
					sendAll(b, s, n, func(dst []byte) []byte {
						at := fmt.Sprint(due.UnixMilli() + random.Int64N(spread))
						return resptest.Encode(dst, "WEIR.DELAY", "s", "AT", at, "data", string(next())+string(next())+string(next()))
					})
				})
				if time.Now().After(due) {
					b.Fatal("entries were due before all were stored; raise -delay-lead")
				}
				<-time.After(time.Until(due))
				c := resptest.Dial(b, s.addrs["resp"])
				appended := s.cpuDuring(b, func() {
					testserver.Eventually(b, "the delayed entries", func() bool { return c.Do("XLEN", "s").Text == fmt.Sprint(n) })
				})
				b.ReportMetric(time.Since(due).Seconds(), "s")
				b.ReportMetric(stored.Seconds(), "store-cpu-s")
				b.ReportMetric(appended.Seconds(), "append-cpu-s")
			})
		})
	}
}

var delayLead = flag.Duration("delay-lead", 60*time.Microsecond, "how long BenchmarkCrowdDelays allows for storing each entry")
