package testserver

import (
	"os"
	"testing"
)

// Scratch is t.TempDir, but in memory where the system offers that. It is for the
// thousands of directories that simulated disks leave, which halves the tests' time.
func Scratch(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "weir-") //nolint:usetesting // t.TempDir cannot choose the file system
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Fatal(err)
		}
	})
	return dir
}
