package integration

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var largeEntries = flag.Int("large.n", 10_000_000, "how many entries BenchmarkLargeStream adds")

const mebibyte = 1 << 20

// BenchmarkLargeStream fills a stream, kills Weir, reads it all back and trims it.
func BenchmarkLargeStream(b *testing.B) {
	for b.Loop() {
		w := startWeir(b, respOnly)
		b.ReportMetric(xaddRate(b, w.addr("resp"), *largeEntries), "xadd/s")
		b.ReportMetric(w.peakMemory(), "fill-peak-MiB")
		b.ReportMetric(w.diskUse(), "disk-MiB")
		c := w.killAndRestart(b, "s")
		b.ReportMetric(readBacklog(b, c), "cold-read/s")
		b.ReportMetric(w.peakMemory(), "read-peak-MiB")
		w.trimAndWatch(b, c)
	}
}

// BenchmarkTrimBesideNeighbour mixes into every block file a stream that has a
// tenth as many entries and is never trimmed.
func BenchmarkTrimBesideNeighbour(b *testing.B) {
	for b.Loop() {
		w := startWeir(b, respOnly)
		neighbour := testserver.Start(b, w.dir, testserver.Program(b, "redis-benchmark"), redisFlags(w.addr("resp"),
			"-q", "-c", "5", "-P", "32", "-n", "1000000", "XADD", "neighbour", "*", "data", xaddPayload)...)
		xaddRate(b, w.addr("resp"), 10_000_000)
		expectEqual(b, "the neighbour's exit code", neighbour.Wait(), 0)
		c := w.dial()
		w.trimAndWatch(b, c)
		c.Expect("XLEN neighbour", ":1000000")
	}
}

// BenchmarkManyStreams gives each stream a group with a pending entry, and then
// writes to all of them, so that every checkpoint has every stream to save.
func BenchmarkManyStreams(b *testing.B) {
	const streams = 100_000
	name := func(i int) string { return fmt.Sprintf("s:%012d", i) } // as redis-benchmark writes numbers
	for b.Loop() {
		w := startWeir(b, respOnly)
		c := w.dial()
		pipeline(b, c, streams, func(i int) string { return "XGROUP CREATE " + name(i) + " g 0 MKSTREAM" })
		pipeline(b, c, streams, func(i int) string { return "XADD " + name(i) + " * data " + xaddPayload })
		pipeline(b, c, streams, func(i int) string { return "XREADGROUP GROUP g c STREAMS " + name(i) + " >" })
		program{}.succeed(b, testserver.Program(b, "redis-benchmark"), redisFlags(w.addr("resp"),
			"-q", "-c", "50", "-P", "32", "-n", "2000000", "-r", strconv.Itoa(streams), "XADD", "s:__rand_int__", "*", "data", xaddPayload)...)
		w.reportCheckpoints(b, c)
		c = w.killAndRestart(b, name(streams-1))
		c.Expect("DBSIZE", fmt.Sprint(":", streams))
		expectEqual(b, "pending entries", c.Do("XPENDING", name(0), "g").Items[0].Text, "1")
	}
}

// BenchmarkManyPending leaves a million entries pending while as many more arrive.
func BenchmarkManyPending(b *testing.B) {
	const pending, count = 1_000_000, 1000
	for b.Loop() {
		w := startWeir(b, respOnly)
		c := w.dial()
		xaddRate(b, w.addr("resp"), pending)
		c.Expect("XGROUP CREATE s g 0", "+OK")
		for i := range pending / count {
			c.Do("XREADGROUP", "GROUP", "g", fmt.Sprint("c", i%10), "COUNT", strconv.Itoa(count), "STREAMS", "s", ">")
		}
		pipeline(b, c, pending, func(int) string { return "XADD s * data " + xaddPayload })
		w.reportCheckpoints(b, c)
		c = w.killAndRestart(b, "s")
		expectEqual(b, "pending entries", c.Do("XPENDING", "s", "g").Items[0].Text, strconv.Itoa(pending))
	}
}

// pipeline sends n commands, split at spaces, and fails on an error.
func pipeline(t testing.TB, c *resptest.Conn, n int, command func(i int) string) {
	const depth = 1000
	for from := 0; from < n; from += depth {
		var commands []byte
		for i := from; i < min(from+depth, n); i++ {
			commands = resptest.Encode(commands, strings.Fields(command(i))...)
		}
		c.SendRaw(string(commands))
		for range min(depth, n-from) {
			if reply := c.Receive(); reply.Kind == '-' {
				t.Fatal(reply)
			}
		}
	}
}

// killAndRestart reports the time from the new process's start to its first answer.
func (w *weir) killAndRestart(b *testing.B, stream string) *resptest.Conn {
	length := w.dial().Do("XLEN", stream).String()
	w.Kill()
	began := time.Now()
	w.start()
	c := w.dial()
	c.Expect("XLEN "+stream, length)
	b.ReportMetric(float64(time.Since(began).Milliseconds()), "restart-ms")
	b.ReportMetric(0, "ns/op")
	return c
}

// readBacklog checks every entry of s, and returns entries per second.
func readBacklog(b *testing.B, c *resptest.Conn) float64 {
	began, read := time.Now(), 0
	for from := "-"; ; {
		page := c.Do("XRANGE", "s", from, "+", "COUNT", "1000").Items
		if len(page) == 0 {
			c.Expect("XLEN s", fmt.Sprint(":", read))
			return float64(read) / time.Since(began).Seconds()
		}
		for _, entry := range page {
			if value := entry.Items[1].Items[1].Text; len(value) != len(variedPayload) || !strings.HasSuffix(value, "xxxx") {
				b.Fatal(entry)
			}
		}
		from, read = "("+page[len(page)-1].Items[0].Text, read+len(page)
	}
}

// trimAndWatch reports how long the data directory takes to fall to 200 MiB.
func (w *weir) trimAndWatch(b *testing.B, c *resptest.Conn) {
	began := time.Now()
	c.Do("XTRIM", "s", "MAXLEN", "1000")
	testserver.Eventually(b, "the disk to be freed", func() bool { return w.diskUse() <= 200 })
	b.ReportMetric(float64(time.Since(began).Milliseconds()), "to-200MiB-ms")
	b.ReportMetric(0, "ns/op")
	c.Expect("XLEN s", ":1000")
}

func (w *weir) reportCheckpoints(b *testing.B, c *resptest.Conn) {
	b.ReportMetric(w.peakMemory(), "peak-MiB")
	b.ReportMetric(float64(infoNumber(b, c, "checkpoints")), "checkpoints")
	b.ReportMetric(float64(infoNumber(b, c, "longest_checkpoint_pause_usec"))/1000, "longest-pause-ms")
}

// peakMemory returns the most resident memory that the process has had, in MiB.
func (w *weir) peakMemory() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.Pid()))
	if err != nil {
		w.t.Skip("peak memory is read from Linux's /proc")
	}
	var kibibytes float64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kibibytes)
	must(w.t, err)
	return kibibytes / 1024
}

// diskUse returns the size of the data directory in MiB.
func (w *weir) diskUse() (size float64) {
	must(w.t, filepath.WalkDir(filepath.Join(w.dir, "data"), func(_ string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := d.Info(); err == nil { // it may have been deleted since
			size += float64(info.Size()) / mebibyte
		}
		return nil
	}))
	return size
}
