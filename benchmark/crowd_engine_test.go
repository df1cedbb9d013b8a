//go:build linux

package benchmark

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// skipReply reads a reply of any kind, and notes an error reply.
func (c *respConn) skipReply() {
	if c.err != nil {
		return
	}
	kind, err := c.in.Peek(1)
	if c.err = err; err != nil {
		return
	}
	switch kind[0] {
	case '*':
		for range c.header('*') {
			c.skipReply()
		}
	case '$':
		if n := c.header('$'); n > 0 {
			_, c.err = c.in.Discard(n + 2)
		}
	case ':':
		c.header(':')
	default:
		c.header('+')
	}
}

// repeat sends n commands in pipelines, and reads their replies. In a command, # stands for its number, from 1 up.
func (c *respConn) repeat(t testing.TB, n int, command string) {
	const pipeline = 1000
	var requests []byte
	for first := 1; first <= n; first += pipeline {
		last := min(first+pipeline-1, n)
		requests = requests[:0]
		for i := first; i <= last; i++ {
			requests = resptest.Encode(requests, strings.Fields(strings.ReplaceAll(command, "#", fmt.Sprint(i)))...)
		}
		c.send(requests)
		for range last - first + 1 {
			c.skipReply()
		}
	}
	must(t, c.err)
}

// BenchmarkCrowdTrim removes entries from a stream that has many groups, and reports the CPU time of one command.
func BenchmarkCrowdTrim(b *testing.B) {
	const commands = 100_000
	const fill, create, read = "XADD s # n v", "XGROUP CREATE s g# 0", "XREADGROUP GROUP g# c COUNT 1 STREAMS s >"
	for _, kind := range []struct {
		name, retention string
		entries         int
		eachGroup       []string
		command         string
	}{
		{"maxlen", "", 1000, []string{create}, "XADD s MAXLEN 1000 * n v"},
		{"maxlen-at-end", "", 1000, []string{"XGROUP CREATE s g# $"}, "XADD s MAXLEN 1000 * n v"},
		{"maxlen-policy", "", 1000, []string{create, "WEIR.POLICY SET s g# max_deliveries 3", read}, "XADD s MAXLEN 1000 * n v"},
		{"max-entries", "max_entries 1000", 1000, []string{create}, "XADD s * n v"},
		{"keep-unacked", "keep_unacked true max_entries 100000", commands, []string{"XGROUP CREATE s g# $"}, "XADD s * n v"},
		{"minid", "", commands, []string{create}, "XTRIM s MINID # DELREF"},
		{"xdel", "", commands, []string{create, "WEIR.POLICY SET s g# max_deliveries 3", read}, "XDEL s #"},
		{"drop-acked", "drop_acked true", commands, []string{"XGROUP CREATE s g# $"}, "XACK s worker #"},
	} {
		b.Run(kind.name, func(b *testing.B) {
			atSizes(b, []int{1000, 10_000}, func(b *testing.B, groups int) {
				s := weir("")(b)
				conn := dialRESP(b, s)
				conn.repeat(b, kind.entries, fill)
				if strings.HasPrefix(kind.command, "XACK") {
					conn.repeat(b, 1, "XGROUP CREATE s worker 0")
					conn.repeat(b, 1, "XREADGROUP GROUP worker c STREAMS s >")
				}
				for _, command := range kind.eachGroup {
					conn.repeat(b, groups, command)
				}
				if kind.retention != "" {
					conn.repeat(b, 1, "WEIR.RETENTION SET s "+kind.retention)
				}
				spent := s.cpuDuring(b, func() { conn.repeat(b, commands, kind.command) })
				b.ReportMetric(float64(spent)/1e3/commands, "cpu-µs")
			})
		})
	}
}

// storageInfo returns a number from INFO storage.
func (c *respConn) storageInfo(t testing.TB, name string) float64 {
	c.send(resptest.Encode(nil, "INFO", "storage"))
	_, value, _ := strings.Cut(string(c.bulk()), "\n"+name+":")
	must(t, c.err)
	return number(t, strings.Fields(value)[0])
}

// checkpoint appends to a stream of its own until two more checkpoints have ended, so that one has all earlier changes.
func (c *respConn) checkpoint(t testing.TB) {
	filler := "XADD filler MAXLEN 1 * n " + strings.Repeat("v", 16<<10)
	for before := c.storageInfo(t, "checkpoints"); c.storageInfo(t, "checkpoints") < before+2; {
		c.repeat(t, 16, filler)
	}
}

// reportCheckpoints reports the waits during work, and during the checkpoint that saves its changes.
func (s *server) reportCheckpoints(b *testing.B, conn *respConn, work func()) {
	s.reportLongestWait(b, func() {
		work()
		conn.checkpoint(b)
	})
	b.ReportMetric(conn.storageInfo(b, "longest_checkpoint_pause_usec")/1e3, "pause-ms")
}

// BenchmarkCrowdCheckpointStreams has checkpoints save many streams, each with a group.
func BenchmarkCrowdCheckpointStreams(b *testing.B) {
	atSizes(b, []int{10_000, 100_000}, func(b *testing.B, streams int) {
		s := weir("")(b)
		conn := dialRESP(b, s)
		s.reportCheckpoints(b, conn, func() {
			conn.repeat(b, streams, "XGROUP CREATE s# g 0 MKSTREAM")
			conn.repeat(b, streams, "XADD s# * n v")
			conn.repeat(b, streams, "XREADGROUP GROUP g c STREAMS s# >")
		})
	})
}

// withPending starts a server whose group g has that many entries of the stream s pending, each with a key k of its own.
func withPending(b *testing.B, entries int, policy string) (*server, *respConn) {
	s := weir("")(b)
	conn := dialRESP(b, s)
	conn.repeat(b, 1, "XGROUP CREATE s g 0 MKSTREAM")
	if policy != "" {
		conn.repeat(b, 1, "WEIR.POLICY SET s g "+policy)
	}
	conn.repeat(b, entries, "XADD s # k #")
	conn.repeat(b, entries/1000, "XREADGROUP GROUP g c COUNT 1000 STREAMS s >")
	return s, conn
}

// BenchmarkCrowdCheckpointPending has a checkpoint save a long pending list.
func BenchmarkCrowdCheckpointPending(b *testing.B) {
	atSizes(b, []int{100_000, 1_000_000}, func(b *testing.B, entries int) {
		s, conn := withPending(b, entries, "")
		s.reportCheckpoints(b, conn, func() {})
	})
}

// BenchmarkCrowdPending runs one command on a long pending list, and reports how long it takes and how long others wait.
func BenchmarkCrowdPending(b *testing.B) {
	for _, kind := range []struct{ name, policy, command string }{
		{"order-by", "order_by k", "WEIR.POLICY SET s g order_by other"},
		{"ack-wait", "", "WEIR.POLICY SET s g ack_wait 1h"},
		{"xautoclaim", "", "XAUTOCLAIM s g other 0 0 COUNT 1000000"},
		{"xautoclaim-justid", "", "XAUTOCLAIM s g other 0 0 COUNT 1000000 JUSTID"},
		{"xpending", "", "XPENDING s g - + 1000000"},
		{"history", "", "XREADGROUP GROUP g c STREAMS s 0"},
		{"delconsumer", "", "XGROUP DELCONSUMER s g c"},
		{"destroy", "", "XGROUP DESTROY s g"},
		{"del", "", "DEL s"},
		{"xtrim", "max_deliveries 3", "XTRIM s MAXLEN 0"},
		{"xtrim-delref", "", "XTRIM s MAXLEN 0 DELREF"},
	} {
		b.Run(kind.name, func(b *testing.B) {
			atSizes(b, []int{100_000, 1_000_000}, func(b *testing.B, entries int) {
				s, conn := withPending(b, entries, kind.policy)
				s.reportLongestWait(b, func() {
					began := time.Now()
					conn.repeat(b, 1, kind.command)
					b.ReportMetric(float64(time.Since(began))/1e6, "command-ms")
				})
			})
		})
	}
}
