package disk

import (
	"syscall"
	"testing"
)

func TestFreeSpaceIsCountedInFragments(t *testing.T) {
	for name, stat := range map[string]syscall.Statfs_t{
		"ext4":             {Bavail: 1000, Bsize: 4096, Frsize: 4096},
		"virtiofs":         {Bavail: 1000, Bsize: 1 << 20, Frsize: 4096},
		"no fragment size": {Bavail: 1000, Bsize: 4096},
	} {
		if got := available(&stat); got != 4_096_000 {
			t.Errorf("%s has %d bytes free", name, got)
		}
	}
}
