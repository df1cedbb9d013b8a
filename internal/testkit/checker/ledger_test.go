package checker

import (
	"strings"
	"testing"
)

func TestLedgerWantsAFateOrALimitForEachMessage(t *testing.T) {
	var l Ledger
	for _, value := range []string{"a", "b", "c"} {
		l.Accept("s", value)
	}
	l.Settle("s", "a", Stored)
	l.Settle("s", "a", Acked)
	l.Settle("other", "b", Stored)
	l.Settle("s", "c", DeadLettered)
	for counted, sound := range []bool{false, true, false} {
		if err := l.Verify(map[string]int{"s": counted}); (err == nil) != sound || !sound && !strings.Contains(err.Error(), `["b"]`) {
			t.Errorf("with %d counted: %v", counted, err)
		}
	}
}
