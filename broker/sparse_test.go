package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func TestFewSurvivorsKeepNoDiskOfTheirNeighbours(t *testing.T) {
	testserver.SkipIfShort(t)
	const n = 1500
	value := func(i int) []byte { return []byte(testserver.Noise(uint64(i), 1000)) }
	check := func(t *testing.T, b *onDisk) {
		pass(5 * time.Second)
		settled := b.storage()
		if settled.BlockBytes > 2*n/100*1000 {
			t.Errorf("%d kilobytes take %d bytes", n/100, settled.BlockBytes)
		}
		pass(5 * time.Second)
		expect(t, b.storage().Checkpoints, settled.Checkpoints)
		b.close()
		b.open()
	}
	t.Run("delayed entries", func(t *testing.T) {
		diskBubble(t, "memory: 512KiB", func(t *testing.T, b *onDisk) {
			for from := 0; from < n; from += 50 {
				b.must(func(tx *broker.Tx) (err error) {
					for i := from; i < from+50 && err == nil; i++ {
						_, err = tx.Delay("s", [][]byte{[]byte("v"), value(i)}, core.DelayOptions{Delay: []int64{60_000, 1000}[min(i%100, 1)]})
					}
					return err
				})
				synctest.Wait()
			}
			pass(time.Second)
			b.must(func(tx *broker.Tx) error {
				_, err := tx.Trim("s", core.TrimOptions{By: core.ByMaxLen})
				return err
			})
			check(t, b)
			pass(time.Minute)
			b.must(func(tx *broker.Tx) error {
				entries, err := tx.Range("s", core.RangeOptions{End: core.MaxID()})
				expect(t, entries.Len(), n/100)
				i := 0
				for entry := range entries.All() {
					got, _ := entry.Field("v")
					expect(t, string(got), string(value(i)))
					i += 100
				}
				return err
			})
		})
	})
	t.Run("a hidden stream", func(t *testing.T) {
		diskBubble(t, "memory: 512KiB", func(t *testing.T, b *onDisk) {
			var slots []core.Slot
			for range n / 50 {
				b.must(func(tx *broker.Tx) error {
					for range 50 {
						slots = append(slots, tx.Hidden("h").AppendAccepted(value(len(slots))))
					}
					return nil
				})
				synctest.Wait()
			}
			b.must(func(tx *broker.Tx) error {
				for i, slot := range slots {
					if i%100 > 0 {
						tx.Hidden("h").Remove(slot)
					}
				}
				return nil
			})
			check(t, b)
			b.must(func(tx *broker.Tx) error {
				values, err := tx.Hidden("h").Read(0, n, 1<<20)
				expect(t, len(values), n/100)
				for i, got := range values {
					expect(t, string(got.Bytes), string(value(100*i)))
				}
				return err
			})
		})
	})
}
