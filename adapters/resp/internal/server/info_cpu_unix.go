//go:build unix

package server

import (
	"fmt"
	"syscall"
)

func infoCPU(_ *client, r *report) {
	add := func(who int, suffix string) {
		var usage syscall.Rusage
		if syscall.Getrusage(who, &usage) == nil {
			r.add("used_cpu_sys"+suffix, fmt.Sprintf("%d.%06d", usage.Stime.Sec, usage.Stime.Usec))
			r.add("used_cpu_user"+suffix, fmt.Sprintf("%d.%06d", usage.Utime.Sec, usage.Utime.Usec))
		}
	}
	add(syscall.RUSAGE_SELF, "")
	add(syscall.RUSAGE_CHILDREN, "_children")
}
