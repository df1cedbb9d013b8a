package resp_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
)

// fillQueue makes the stream q, with three entries that the group g has pending, and then limits it.
func fillQueue(t *testing.T, c *resptest.Conn, retention string) {
	t.Helper()
	reply := transact(c, "FLUSHALL", "XADD q 1 f v", "XADD q 2 f v", "XADD q 3 f v", "XGROUP CREATE q g 0", "XREADGROUP GROUP g a STREAMS q >",
		"ZADD due 1 job", "WEIR.RETENTION SET q "+retention)
	expectPrefix(t, reply.Items[7], "+OK")
}

func TestAnOutputAfterAMarkerIsForeseen(t *testing.T) {
	c := start(t).dial()
	const (
		refusing, keeping = "max_entries 3 when_full refuse", "max_entries 3 keep_unacked yes"
		mark, output      = "SET done 1,", "XADD q * f v"
	)
	large := "XADD q MAXLEN %d * f " + strings.Repeat("v", 85)
	for _, test := range []struct {
		retention, before, commands string
		runs                        bool
	}{
		{refusing, "", mark + "XADD q MAXLEN 4 * f v", false},
		{refusing, "", mark + "XADD q MAXLEN 3 * f v", true},
		{refusing, "", mark + "XADD q MINID 1 * f v", false},
		{refusing, "", mark + "XADD q MINID 2 * f v", true},
		{refusing, "", mark + "XADD q MINID 2 * f v,XADD q MINID 2 * f v", false},
		{refusing, "", mark + "XADD q ACKED MAXLEN 0 * f v", false},
		{refusing, "", strings.Repeat(mark+"XADD q MAXLEN ~ 3 * f v,", 9) + "PING", true},
		{refusing, "", mark + "XTRIM q MAXLEN 3," + output, false},
		{refusing, "", mark + "XTRIM q MAXLEN 2," + output, true},
		{refusing, "", mark + "DEL q," + output, true},
		{refusing, "", mark + "XDEL q 9," + output, false},
		{refusing, "", mark + "XDEL q 2," + output, true},
		{refusing, "", mark + "XDEL q 2 2," + output + "," + output, false},
		{refusing, "", mark + "XDEL q 1,XTRIM q MINID 2," + output + "," + output, false},
		{refusing, "", mark + "XTRIM q MINID 2,XDEL q 1," + output + "," + output, false},
		{refusing, "", mark + "XCLAIM q g b 0 1," + output, false},
		{refusing, "", "ZREM due job," + output, false},
		{refusing, "", "XACKDEL q g IDS 1 2," + output, true},
		{refusing, "XGROUP CREATE q other 0", "XACKDEL q g ACKED IDS 1 2," + output, false},
		{refusing + " drop_acked yes", "", "XACK q g 2," + output, true},
		{refusing + " drop_acked yes", "", "XACK q g 9," + output, false},
		{refusing + " drop_acked yes", "XGROUP CREATE q other 0", "XACK q g 2," + output, false},
		{keeping, "", mark + "XADD q MAXLEN 1 * f v", false},
		{keeping, "", "XACK q g 1," + output, true},
		{keeping, "", "XACK q g 2," + output, false},
		{keeping, "", "XACKDEL q g IDS 1 1," + output + "," + output, false},
		{keeping + " drop_acked yes", "", "XACK q g 2," + output, true},
		{"max_bytes 100 when_full refuse", "", mark + fmt.Sprintf(large, 4), false},
		{"max_bytes 100 when_full refuse", "", mark + fmt.Sprintf(large, 1), true},
		{"max_bytes 100", "", "XACK q g 1,WEIR.DELAY q 1h f " + strings.Repeat("v", 200), false},
		{refusing, "", "XACK q g 1,WEIR.DELAY q 1h f v", true},
	} {
		if fillQueue(t, c, test.retention); test.before != "" {
			c.Expect(test.before, "+OK")
		}
		reply := transact(c, strings.Split(test.commands, ",")...)
		ran := reply.Kind == '*' && !slices.ContainsFunc(reply.Items, func(v resptest.Value) bool { return v.Kind == '-' })
		if aborted := strings.HasPrefix(reply.Text, "EXECABORT"); ran != test.runs || aborted == test.runs {
			t.Errorf("under %s, %.100s gave %s", test.retention, test.commands, reply)
		}
	}
}

func TestARefusalDoesNotStopTheOutputOfAnEarlierAck(t *testing.T) {
	c := start(t).dial()
	fillQueue(t, c, "max_entries 9")
	reply := transact(c, "XACK q g 1", "SETRANGE big 99999999 x", "XADD out 1 f v", "XACK q g 2").Items
	expectPrefix(t, reply[1], "-ERR the string would have")
	expectPrefix(t, reply[2], `"1-0"`)
	expectPrefix(t, reply[3], "-ERR not run")
}
