// Weir is a message broker with the streams and consumer groups of Redis, kept
// on disk and served over several protocols.
// Of Weir's packages, this command imports only weircmd.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/weirmq/weir/cmd/weircmd"
)

func main() {
	if err := weircmd.Run(context.Background(), os.Args[1:], weircmd.Options{}); err != nil {
		fmt.Fprintln(os.Stderr, "weir:", err)
		os.Exit(1)
	}
}
