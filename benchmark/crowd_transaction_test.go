//go:build linux

package benchmark

import (
	"bytes"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// BenchmarkCrowdTransaction sends one MULTI of that many megabytes of XADD, and reports the server's peak memory up to
// the end of the checkpoint that follows. "times" leaves out what the idle server takes.
func BenchmarkCrowdTransaction(b *testing.B) {
	for _, kind := range []struct {
		name   string
		values payloads
	}{{"json", jsonEvents()}, {"200B", randomBytes(200)}, {"20KB", randomBytes(20_000)}, {"5MB", randomBytes(5_000_000)}} {
		b.Run(kind.name, func(b *testing.B) {
			atSizes(b, []int{20, 200}, func(b *testing.B, megabytes int) {
				s := weir("")(b)
				s.reportPeakFor(b, megabytes, func(conn *respConn) {
					commands, out := 0, resptest.Encode(nil, "MULTI")
					for sent := 0; sent+len(out) < megabytes*1e6; commands++ {
						if len(out) > 1<<20 {
							conn.send(out)
							sent, out = sent+len(out), out[:0]
						}
						out = resptest.Encode(out, "XADD", "s", "*", "v", string(kind.values()))
					}
					conn.send(resptest.Encode(out, "EXEC"))
					for range 1 + commands {
						_, conn.err = conn.in.ReadSlice('\n')
					}
					expectCount(b, "replies", conn.header('*'), commands)
					for range commands {
						conn.bulk()
					}
				})
			})
		})
	}
}

// BenchmarkCrowdHugeEntry is BenchmarkCrowdTransaction for a single XADD.
func BenchmarkCrowdHugeEntry(b *testing.B) {
	for name, values := range map[string]payloads{"json": jsonEvents(), "random": randomBytes(1000)} {
		b.Run(name, func(b *testing.B) {
			atSizes(b, []int{20, 200}, func(b *testing.B, megabytes int) {
				var value bytes.Buffer
				for value.Len() < megabytes*1e6 {
					value.Write(values())
				}
				weir("limits: {max_entry_size: 256MiB}")(b).reportPeakFor(b, megabytes, func(conn *respConn) {
					conn.send(resptest.Encode(nil, "XADD", "s", "*", "v", value.String()))
					conn.bulk()
				})
			})
		})
	}
}

func (s *server) reportPeakFor(b *testing.B, megabytes int, work func(*respConn)) {
	conn, idle := dialRESP(b, s), s.peak(b)
	work(conn)
	conn.send(resptest.Encode(nil, "XADD", "next", "*", "n", "1")) // which waits while checkpoints are far behind
	conn.bulk()
	must(b, conn.err)
	time.Sleep(200 * time.Millisecond) // for a smaller checkpoint
	b.ReportMetric(float64(s.peak(b)>>20), "peak-MiB")
	b.ReportMetric(float64(s.peak(b)-idle)/float64(megabytes*1e6), "times")
}
