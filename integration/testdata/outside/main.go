// Outside is a weir with one more adapter, written as someone outside this
// repository would write it. The test that builds it supplies its go.mod.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/cmd/weircmd"
)

func main() {
	if err := weircmd.Run(context.Background(), os.Args[1:], weircmd.Options{Adapters: []broker.AdapterType{linesType}}); err != nil {
		fmt.Fprintln(os.Stderr, "weir:", err)
		os.Exit(1)
	}
}
