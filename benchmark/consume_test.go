//go:build linux

package benchmark

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

const workers, lot = 16, 100

// consume has workers take a backlog, a lot at a time, and acknowledge each lot before they get the next.
type consume struct {
	cold bool // Weir is restarted first, with its files out of the page cache
}

// fill returns how many entries it added.
func (c consume) fill(t testing.TB, s *server, entries int) int {
	pipelined.run(t, s, entries)
	conn := resptest.Dial(t, s.addrs["resp"])
	conn.Expect("XGROUP CREATE s g 0", "+OK")
	entries = int(number(t, conn.Do("XLEN", "s").Text))
	if c.cold {
		expectCount(t, "the exit code", s.processes[0].Stop(), 0)
		must(t, filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, _ error) error {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
		}))
		s.restart()
	}
	return entries
}

func expectSettled(t testing.TB, s *server, acked, entries int) {
	expectCount(t, "entries acknowledged", acked, entries)
	pending := resptest.Dial(t, s.addrs["resp"]).Do("XPENDING", "s", "g").Items[0].Text
	expectCount(t, "entries pending", int(number(t, pending)), 0)
}

// overRESP's latency is that of a read and its acknowledgement together.
func (c consume) overRESP(t testing.TB, s *server, entries int) result {
	entries = c.fill(t, s, entries)
	var conns [workers]*respConn
	for i := range conns {
		conns[i] = dialRESP(t, s)
	}
	var acked atomic.Int64
	r := s.timed(t, entries, func() result {
		return clients(t, workers, func(i int) (seen []time.Duration, _ error) {
			conn := conns[i]
			read := resptest.Encode(nil, "XREADGROUP", "GROUP", "g", fmt.Sprint("w", i), "COUNT", strconv.Itoa(lot), "STREAMS", "s", ">")
			check := func(value []byte) {
				if len(value) != usualSize {
					conn.err = fmt.Errorf("an entry has the value %q", value)
				}
			}
			var ack []byte
			for {
				var n int
				began := time.Now()
				conn.send(read)
				if ack, n = conn.delivery(ack[:0], check); n == 0 {
					return seen, conn.err
				}
				conn.send(ack)
				acked.Add(int64(conn.header(':')))
				seen = append(seen, time.Since(began))
			}
		})
	})
	expectSettled(t, s, int(acked.Load()), entries)
	return r
}

// overWebSocket's latency is that of an acknowledgement. Like overRESP, it picks the IDs out and decodes nothing else.
func (c consume) overWebSocket(t testing.TB, s *server, entries int) result {
	entries = c.fill(t, s, entries)
	var conns [workers]*websocket.Conn
	for i := range conns {
		conns[i] = dialWebSocket(t, s)
	}
	var acked atomic.Int64
	done := func(n int) {
		if acked.Add(int64(n)) == int64(entries) {
			for _, conn := range conns {
				conn.Close()
			}
		}
	}
	r := s.timed(t, entries, func() result {
		return clients(t, workers, func(i int) ([]time.Duration, error) {
			seen, err := webSocketWorker(conns[i], done)
			if acked.Load() == int64(entries) {
				err = nil
			}
			return seen, err
		})
	})
	expectSettled(t, s, int(acked.Load()), entries)
	return r
}

func dialWebSocket(t testing.TB, s *server) *websocket.Conn {
	conn, _, err := (&websocket.Dialer{ReadBufferSize: 64 << 10}).Dial("ws://"+s.addrs["websocket"]+"/ws", nil)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetReadDeadline(time.Now().Add(patience)))
	return conn
}

// webSocketWorker runs until its connection fails, and tells done of each acknowledgement's count.
func webSocketWorker(conn *websocket.Conn, done func(int)) (seen []time.Duration, err error) {
	var frame bytes.Buffer
	var sent []time.Time
	out := fmt.Appendf(nil, `{"op":"subscribe","ref":0,"stream":"s","group":"g","window":%d}`, lot)
	for err = conn.WriteMessage(websocket.TextMessage, out); err == nil; frame.Reset() {
		_, message, readErr := conn.NextReader()
		if readErr == nil {
			_, readErr = frame.ReadFrom(message)
		}
		text := frame.Bytes()
		switch _, count, counted := bytes.Cut(text[:min(len(text), 64)], []byte(`"count":`)); {
		case readErr != nil:
			err = readErr
		case bytes.HasPrefix(text, []byte(`{"op":"entries"`)):
			out = append(out[:0], `{"op":"ack","ref":1,"stream":"s","group":"g","ids":[`...)
			for {
				_, id, found := bytes.Cut(text, []byte(`{"id":`))
				if !found {
					break
				}
				out, text = append(out, id[:bytes.IndexByte(id, ',')+1]...), id[usualSize:]
			}
			sent, err = append(sent, time.Now()), conn.WriteMessage(websocket.TextMessage, append(out[:len(out)-1], "]}"...))
		case counted:
			var n int
			n, err = strconv.Atoi(string(bytes.TrimRight(count, "}")))
			seen, sent = append(seen, time.Since(sent[0])), sent[1:]
			done(n)
		case !bytes.HasPrefix(text, []byte(`{"op":"ok"`)):
			err = fmt.Errorf("got the frame %s", text)
		}
	}
	return seen, err
}
