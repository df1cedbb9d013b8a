package integration

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// TestDelaysAndDeadLettersSurviveKills kills Weir again and again while delayed
// entries arrive, and while a worker that knows nothing of policies lets every
// third one time out. Little memory keeps checkpoints going throughout.
func TestDelaysAndDeadLettersSurviveKills(t *testing.T) {
	const jobs, keys = 600, 40
	w := startWeir(t, respOnly+`memory: 16KiB
streams: {s: {groups: {g: {ack_wait: 20ms, backoff: 5ms, max_deliveries: 3, dead_letter: dead, order_by: k}}}}`)
	c := w.dial()
	pipeline(t, c, jobs, func(i int) string { return fmt.Sprintf("WEIR.DELAY s %d n %d k %d", 3*i, i, i%keys) })

	acked, latest := map[int]bool{}, map[int]int{}
	number := func(entry resptest.Value) int {
		n, err := strconv.Atoi(entry.Items[1].Get("n").Text)
		must(t, err)
		return n
	}
	reads := 0
	testserver.Eventually(t, "every job to end", func() bool {
		for _, stream := range c.Do("XREADGROUP", "GROUP", "g", "w", "COUNT", "5", "BLOCK", "20", "STREAMS", "s", ">").Items {
			for _, entry := range stream.Items[1].Items {
				n := number(entry)
				if acked[n] || n < latest[n%keys] {
					t.Fatalf("job %d came after its ack, or after job %d", n, latest[n%keys])
				}
				if latest[n%keys] = n; n%3 != 0 && c.Do("XACK", "s", "g", entry.Items[0].Text).Text == "1" {
					acked[n] = true
				}
			}
		}
		if reads++; reads%40 == 0 {
			w.Kill()
			w.start()
			c = w.dial()
		}
		return c.Do("WEIR.INFO", "s").String() == fmt.Sprintf(`["length" :%d "delayed" :0 "groups" [["name" "g" "lag" :0 "held" :0 "pending" :0 "due" :0 "waiting" :0 "given_up" :0]]]`, jobs)
	})

	for i, entry := range c.Do("XRANGE", "s", "-", "+").Items {
		expectEqual(t, "the job in that place", number(entry), i)
	}
	ended := len(acked)
	for _, letter := range c.Do("XRANGE", "dead", "-", "+").Items {
		n := number(letter)
		if acked[n] {
			t.Fatalf("job %d has ended twice", n)
		}
		acked[n], ended = true, ended+1
		expectEqual(t, "its deliveries", letter.Items[1].Get("_deliveries").Text, "3")
	}
	expectEqual(t, "the jobs that ended", ended, jobs)
	w.Kill()
	program{dir: w.dir}.succeed(t, testserver.Weir(t), "verify")
}
