package bridge

import (
	"log/slog"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// transcript is what a Log has written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func newTestLog() (*Log, *transcript) {
	l := new(transcript)
	return newLog(slog.New(slog.NewTextHandler(l, nil)), "test"), l
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), text)
}

func (l *transcript) expect(t *testing.T, text string, want int) {
	t.Helper()
	if got := l.count(text); got != want {
		t.Errorf("the log has %q %d times, want %d:\n%s", text, got, want, &l.text)
	}
}
