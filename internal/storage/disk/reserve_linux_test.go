package disk

import (
	"os"
	"syscall"
	"testing"
)

func TestReservationTakesBlocksAndHasNoName(t *testing.T) {
	dir := t.TempDir()
	r, err := OS{}.Reserve(dir)
	if err != nil {
		t.Skip("this file system has no files without a name:", err)
	}
	defer r.Close()
	for _, size := range []int64{1 << 20, 3 << 20, 2 << 20, 0} {
		var stat syscall.Stat_t
		if err = r.Resize(size); err == nil {
			err = syscall.Fstat(int(r.(*reservation).Fd()), &stat)
		}
		if names, _ := os.ReadDir(dir); err != nil || stat.Blocks*512>>20 != size>>20 || len(names) > 0 {
			t.Fatalf("%d bytes take %d sectors, under the names %v: %v", size, stat.Blocks, names, err)
		}
	}
}
