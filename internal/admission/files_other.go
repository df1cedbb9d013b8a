//go:build !unix

package admission

// OpenFiles returns how many files the process may have open.
func OpenFiles() int { return unlimited }
