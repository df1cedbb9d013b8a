package resp_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

var (
	readStats = regexp.MustCompile(`(?m)^(cmdstat_xread|errorstat_|total_error_replies)\S*`)
	timings   = regexp.MustCompile(`usec\w*=[\d.]+,`)
)

// statsOfBlockedRead returns what INFO counts while a read is blocked, and after another client has sent ending.
func statsOfBlockedRead(t *testing.T, addr, replies, read, ending string) (counts []string) {
	c, reader := resptest.Dial(t, addr), resptest.Dial(t, addr)
	defer c.Close()
	defer reader.Close()
	countAt := func(blocked string) {
		testserver.Eventually(t, blocked, func() bool { return strings.Contains(c.Do("INFO", "clients").Text, blocked) })
		lines := readStats.FindAllString(timings.ReplaceAllString(c.Do("INFO", "all").Text, ""), -1)
		counts = append(append(counts, blocked), slices.Sorted(slices.Values(lines))...)
	}
	c.Expect("FLUSHALL", "+OK")
	c.Expect("XGROUP CREATE s g 0 MKSTREAM", "+OK")
	c.Expect("CONFIG RESETSTAT", "+OK")
	id := reader.Do("CLIENT", "ID").Text
	reader.Send("CLIENT", "REPLY", replies)
	reader.Send(strings.Fields(read)...)
	countAt("blocked_clients:1")
	for command := range strings.SplitSeq(strings.ReplaceAll(ending, "READER", id), ";") {
		c.Do(strings.Fields(command)...)
	}
	countAt("blocked_clients:0")
	return counts
}

func TestBlockedReadsAreCountedAsInRedis(t *testing.T) {
	weir, redis := start(t).Addr(), testserver.Redis(t)
	endings := []string{"XADD s 1 n v", "CLIENT UNBLOCK READER", "CLIENT UNBLOCK READER ERROR", "CLIENT KILL ID READER"}
	for read, endings := range map[string][]string{
		"XREAD BLOCK 0 STREAMS s $": endings,
		readAs("a"): slices.Concat(endings, []string{
			"XGROUP DESTROY s g", "DEL s", "RENAME s t", "FLUSHALL", "PEXPIRE s 1", "CONFIG RESETSTAT;DEL s", "MULTI;DEL s;XADD s 1 n v;EXEC",
		}),
	} {
		for _, ending := range endings {
			for _, replies := range []string{"ON", "OFF"} {
				got, want := statsOfBlockedRead(t, weir, replies, read, ending), statsOfBlockedRead(t, redis, replies, read, ending)
				if !slices.Equal(got, want) {
					t.Errorf("%s, then %s, with replies %s:\n got %q\nwant %q", read, ending, replies, got, want)
				}
			}
		}
	}
}
