//go:build unix

package script

import (
	"syscall"
	"time"
)

// processCPUTime returns how long all of the process's threads have run.
func processCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for invalid arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
