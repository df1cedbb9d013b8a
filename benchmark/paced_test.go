//go:build linux

package benchmark

import (
	"cmp"
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

const pace = time.Second / 10_000

// paced appends at a fixed rate, whatever the replies do, to a group with one blocked
// reader. Its latency runs from when an entry was due, so a stall counts in full.
func paced(t testing.TB, s *server, entries int) result {
	control := resptest.Dial(t, s.addrs["resp"])
	control.Expect("XGROUP CREATE s g $ MKSTREAM", "+OK")
	producer, worker, acker := dialRESP(t, s), dialRESP(t, s), dialRESP(t, s)
	acked := 0
	r := s.timed(t, entries, func() result {
		began := time.Now()
		return clients(t, 4, func(i int) (seen []time.Duration, err error) {
			switch i {
			case 0:
				return nil, publishOnTime(producer, began, entries)
			case 1:
				for range entries {
					producer.bulk()
				}
				return nil, producer.err
			case 2:
				for acked < entries && acker.err == nil {
					acked += acker.header(':')
				}
				return nil, acker.err
			}
			read := resptest.Encode(nil, "XREADGROUP", "GROUP", "g", "w", "BLOCK", "0", "STREAMS", "s", ">")
			note := func(value []byte) {
				seen = append(seen, time.Since(began)-pace*time.Duration(binary.BigEndian.Uint32(value)))
			}
			worker.send(read)
			for ack := []byte(nil); len(seen) < entries && worker.err == nil && err == nil; {
				ack, _ = worker.delivery(ack[:0], note)
				worker.send(read)
				_, err = acker.Write(ack)
			}
			return seen, cmp.Or(worker.err, err)
		})
	})
	expectSettled(t, s, acked, entries)
	if s.dir != "" && entries >= 50_000 && strings.Contains(control.Do("INFO").Text, "\ncheckpoints:0\r") {
		t.Fatal("no checkpoint ran")
	}
	return r
}

// publishOnTime numbers its entries in their first four bytes.
func publishOnTime(c *respConn, began time.Time, entries int) error {
	command := resptest.Encode(nil, "XADD", "s", "*", "data", strings.Repeat("x", usualSize))
	var out []byte
	for next := 0; next < entries; {
		// Go's own timers are no finer than a millisecond in an idle process.
		wait := unix.NsecToTimespec(int64(max(pace*time.Duration(next)-time.Since(began), 0)))
		_ = unix.Nanosleep(&wait, nil) // if it is cut short, the loop sends nothing early
		for out = out[:0]; next < entries && pace*time.Duration(next) <= time.Since(began); next++ {
			binary.BigEndian.PutUint32(command[len(command)-usualSize-2:], uint32(next))
			out = append(out, command...)
		}
		if _, err := c.Write(out); err != nil {
			return err
		}
	}
	return nil
}
