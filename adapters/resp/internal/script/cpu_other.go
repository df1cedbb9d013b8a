//go:build !unix

package script

import "time"

var started = time.Now()

// processCPUTime assumes that the process is always running, because this system has no getrusage.
func processCPUTime() time.Duration { return time.Since(started) }
