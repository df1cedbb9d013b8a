//go:build unix

package resp_test

import (
	"regexp"
	"strconv"
	"syscall"
	"testing"
)

func TestInfoReportsTheProcessCPUTime(t *testing.T) {
	userTime := func() float64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			t.Fatal(err)
		}
		return float64(usage.Utime.Nano()/1000) / 1e6
	}
	c := start(t).dial()
	before, info, after := userTime(), c.Do("INFO").Text, userTime()
	found := regexp.MustCompile(`# CPU\r\nused_cpu_sys:\d+\.\d{6}\r\nused_cpu_user:(\d+\.\d{6})\r\n`).FindStringSubmatch(info)
	if found == nil {
		t.Fatalf("no CPU figures in %s", info)
	}
	if got, _ := strconv.ParseFloat(found[1], 64); got < before || got > after {
		t.Errorf("used_cpu_user is %v, want %v to %v", got, before, after)
	}
}
