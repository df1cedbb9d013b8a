package terminal

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestParseTime(t *testing.T) {
	for _, c := range []struct{ location, text, want string }{
		{"Europe/Berlin", "2026-07-01 14:05:09 CEST", "07-01 12:05:09 for 1s"},
		{"Europe/Berlin", " 2026-07-01\u00a0 14:05 ", "07-01 12:05:00 for 1m0s"},
		{"Europe/Berlin", "2026-07-01t14:05:09.25z", "07-01 14:05:09.25 for 1ms"},
		{"Europe/Berlin", "2026-07-01T14:05:09-03:30", "07-01 17:35:09 for 1s"},
		{"Europe/Berlin", "2026-07-01 14:05:09 +0330", "07-01 10:35:09 for 1s"},
		{"Europe/Berlin", "2026-07-01 14:05:09 GMT+2", "07-01 12:05:09 for 1s"},
		{"Europe/Berlin", "2026-07-01 14:05:09 -00:30", "07-01 14:35:09 for 1s"},
		{"Europe/Berlin", "9:30", "12-02 08:30:00 for 1m0s"},
		{"Europe/Berlin", "09:30:01 UTC", "12-01 09:30:01 for 1s"},
		{"Europe/Berlin", "2026-10-25", "10-24 22:00:00 for 25h0m0s"},
		{"Europe/Berlin", "2026-10-25 02:30 CEST", "10-25 00:30:00 for 1m0s"},
		{"Europe/Berlin", "2026-10-25 02:30 CET", "10-25 01:30:00 for 1m0s"},
		{"Europe/Berlin", "2026-10-25 02:30", "daylight saving time; give 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"},
		{"Europe/Berlin", "2026-03-29 02:30", "the clocks skipped it"},
		{"Europe/Berlin", "2026-07-01 14:05 PST", "the local time zone was CEST"},
		{"America/Havana", "2026-03-08", "03-08 05:00:00 for 23h0m0s"}, // the day has no midnight
		{"UTC", "2026-02-30", "no such date"},
		{"UTC", "25:00", "no such date or time"},
		{"UTC", "14:05.5", "no such date or time"},
		{"UTC", "1700000000000-0", "not a time"},
		{"UTC", "2026-07-0114:05", "not a time"},
		{"UTC", "", "not a time"},
	} {
		location, err := time.LoadLocation(c.location)
		if err != nil {
			t.Fatal(err)
		}
		first, last, err := ParseTime(c.text, time.Date(2026, 12, 1, 23, 30, 0, 0, time.UTC).In(location))
		got := fmt.Sprint(first.UTC().Format("01-02 15:04:05.999"), " for ", last.Sub(first)+time.Millisecond)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q in %s gave %s, want %s", c.text, c.location, got, c.want)
		}
	}
}
