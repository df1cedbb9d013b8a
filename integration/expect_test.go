package integration

import (
	"reflect"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/testkit/resptest"
	"github.com/weirmq/weir/internal/testkit/testserver"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s\n got %+v\nwant %+v", what, got, want)
	}
}

func expectContains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func stopCleanly(t testing.TB, w *weir) {
	t.Helper()
	expectEqual(t, "the exit code after SIGTERM", w.Stop(), 0)
}

// awaitBlocked waits until one client of conn's server is in a blocking read.
func awaitBlocked(t testing.TB, conn *resptest.Conn) {
	t.Helper()
	testserver.Eventually(t, "a client to block", func() bool {
		return strings.Contains(conn.Do("INFO", "clients").Text, "\nblocked_clients:1\r")
	})
}
