package broker_test

import (
	"fmt"
	"testing"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
	"github.com/weirmq/weir/core"
)

// Every group is in trouble, which is the most work for the rules.
func BenchmarkDiagnose(b *testing.B) {
	for _, streams := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(streams), func(b *testing.B) {
			running := adaptertest.Start(b, plain)
			for i := 0; i < streams; i += 1000 {
				running.Must(func(tx *broker.Tx) (err error) {
					for j := i; j < i+1000 && err == nil; j++ {
						name := fmt.Sprint("stream-", j)
						if err = add(name, "a", "b")(tx); err == nil {
							err = tx.CreateGroup(name, "g", core.GroupOptions{})
						}
						if err == nil {
							_, err = tx.Read(name, "g", "w", core.ReadOptions{Count: 1})
						}
					}
					return err
				})
			}
			running.Restart()
			for b.Loop() {
				if d, err := running.Diagnose(b.Context(), broker.DiagnoseOptions{}); err != nil || len(d.Findings)+d.Omitted < streams {
					b.Fatalf("got %d findings, %v", len(d.Findings)+d.Omitted, err)
				}
			}
		})
	}
}
