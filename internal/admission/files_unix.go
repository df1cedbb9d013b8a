//go:build unix

package admission

import "syscall"

// OpenFiles returns how many files the process may have open. Go raises that to the hard limit as it starts.
func OpenFiles() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return unlimited
	}
	return int(min(limit.Cur, unlimited))
}
