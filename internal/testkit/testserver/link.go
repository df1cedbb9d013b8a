package testserver

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Link is a TCP proxy that a test can slow down and cut.
type Link struct {
	// Addr is where it listens.
	Addr string
	rate atomic.Int64

	mu  sync.Mutex // guards the fields below
	up  context.Context
	cut context.CancelFunc
}

// StartLink passes connections on to a server until the test ends.
func StartLink(t testing.TB, server string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Link{Addr: listener.Addr().String()}
	l.up, l.cut = context.WithCancel(context.Background())
	var accepting, copying sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		accepting.Wait()
		l.Cut()
		copying.Wait()
	})
	accepting.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far, err := net.Dial("tcp", server)
			if err != nil {
				_ = near.Close()
				continue
			}
			l.mu.Lock()
			ctx, end := context.WithCancel(l.up)
			l.mu.Unlock()
			context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })
			copying.Go(func() { l.copy(ctx, far, near); end() })
			copying.Go(func() { l.copy(ctx, near, far); end() })
		}
	})
	return l
}

// Throttle limits each direction of each connection to that many bytes a second, or with 0 lifts the limit.
func (l *Link) Throttle(rate int64) { l.rate.Store(rate) }

// Cut ends the connections that are open.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
	l.up, l.cut = context.WithCancel(context.Background())
}

func (l *Link) copy(ctx context.Context, to io.Writer, from io.Reader) {
	for buffer := make([]byte, 4<<10); ; {
		n, err := from.Read(buffer)
		if rate := l.rate.Load(); rate > 0 {
			select {
			case <-time.After(time.Duration(int64(n) * int64(time.Second) / rate)):
			case <-ctx.Done():
			}
		}
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}
