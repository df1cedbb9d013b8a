package broker_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/internal/testkit/powerloss"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

// TestCompressedBlocksAreCompactedAndRepaired follows entries that shrink to about a quarter.
func TestCompressedBlocksAreCompactedAndRepaired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := powerloss.New(testserver.Scratch(t))
		b := openLimited(t, d, 1<<20)
		for i := range 100 {
			values := kilobytes(i)
			for j, value := range values {
				values[j] = value + strings.Repeat(" ", 3000)
			}
			b.must(add(fmt.Sprint("s", i%2), values...))
			synctest.Wait()
		}
		if stored := b.storage().BlockBytes; stored < 900_000 || stored > 1_100_000 || stored != blockBytes(t, d) {
			t.Errorf("4 MB take %d bytes in files of %d", stored, blockBytes(t, d))
		}
		b.must(func(tx *broker.Tx) error {
			info, err := tx.Stream("s1")
			expect(t, info.Bytes/100_000, 20) // limits count entries as they are in memory
			return errors.Join(err, deleteFirst(tx))
		})
		d.Fill(400_000)
		pass(5 * time.Second)
		if stored := b.storage().BlockBytes; stored > 550_000 || stored != blockBytes(t, d) {
			t.Errorf("2 MB take %d bytes in files of %d", stored, blockBytes(t, d))
		}
		expect(t, b.count("s1"), 500)
		b.close()
		d.SetCapacity(1 << 30)
		expectSound(t, d)

		files, _ := filepath.Glob(filepath.Join(d.Root(), "data/blocks/*"))
		data, err := os.ReadFile(files[0])
		expect(t, err, nil)
		data[100] ^= 1
		expect(t, os.WriteFile(files[0], data, 0o600), nil)
		report := runRepair(t, filepath.Join(d.Root(), "data"))
		expect(t, strings.HasSuffix(report.losses()[0], "(entries: 8)"), true)
		expect(t, strings.HasSuffix(report.lines("It keeps ")[0], "entries: 492."), true)
		expectSound(t, d)
	})
}
