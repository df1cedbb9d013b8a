package poll

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"
)

// connect returns a client, and the server's end of its connection.
func connect(t *testing.T) (*net.TCPConn, *Socket) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	must(t, client.SetDeadline(time.Now().Add(time.Minute)))
	accepted, err := listener.Accept()
	must(t, err)
	s := NewSocket(accepted.(*net.TCPConn))
	t.Cleanup(func() { client.Close(); s.Close() })
	return client.(*net.TCPConn), s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serve moves s to a loop. It gives each read's bytes to got, and the error that ends the reading to the result.
func serve(t *testing.T, loops *Loops, s *Socket, got func([]byte), write func()) <-chan error {
	ended, buf := make(chan error, 1), make([]byte, 1000)
	done := false
	read := func() {
		for !done {
			n, err := s.Read(buf)
			if errors.Is(err, ErrWouldBlock) {
				return
			} else if done = err != nil; done {
				ended <- err
			} else {
				got(buf[:n])
			}
		}
	}
	if !s.Move(loops, read, write) {
		t.Fatal("the socket did not move")
	}
	s.Start()
	return ended
}

// expectEcho adds a client to every loop, and expects each to be served.
func expectEcho(t *testing.T, loops *Loops) {
	for range mostLoops {
		client, s := connect(t)
		serve(t, loops, s, func(p []byte) { _, _ = s.Write(p) }, func() {})
		_, err := client.Write([]byte("x"))
		must(t, err)
		_, err = client.Read(make([]byte, 1))
		must(t, err)
	}
}

func TestAllInputArrivesBeforeItsEnd(t *testing.T) {
	var loops Loops
	for _, size := range []int{0, 1, 999, 1000, 1001, 1 << 20} {
		for _, early := range []bool{false, true} {
			client, s := connect(t)
			sent := bytes.Repeat([]byte("weir"), size)[:size]
			send := func() {
				_, _ = client.Write(sent)
				_ = client.CloseWrite()
			}
			if early && size < 1<<20 {
				send() // the only event has both the input and its end
			} else {
				go send()
			}
			var got []byte
			err := <-serve(t, &loops, s, func(p []byte) { got = append(got, p...) }, func() {})
			if !errors.Is(err, io.EOF) || !bytes.Equal(got, sent) {
				t.Errorf("of %d bytes, %d arrived, and then %v", size, len(got), err)
			}
		}
	}
}

func TestAFullSocketKeepsNobodyWaiting(t *testing.T) {
	var loops Loops
	client, s := connect(t)
	sent, writing := bytes.Repeat([]byte("weir"), 8<<20), make(chan struct{})
	serve(t, &loops, s, nil, func() {
		close(writing)
		_, _ = s.Write(sent)
		_ = s.CloseWrite()
	})
	<-writing
	expectEcho(t, &loops)
	if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes arrived, and then %v", len(got), len(sent), err)
	}
}

func TestATaskThatWaitsWithoutSayingSoIsDetached(t *testing.T) {
	var loops Loops
	_, s := connect(t)
	waiting := make(chan struct{})
	serve(t, &loops, s, nil, func() {
		close(waiting)
		<-t.Context().Done()
	})
	<-waiting
	expectEcho(t, &loops)
}

func TestADeadlineOrCloseWakesTheReader(t *testing.T) {
	var loops Loops
	for want, end := range map[error]func(*Socket) error{
		os.ErrDeadlineExceeded: func(s *Socket) error { return s.SetReadDeadline(time.Now().Add(time.Millisecond)) },
		net.ErrClosed:          (*Socket).Close,
	} {
		_, s := connect(t)
		ended := serve(t, &loops, s, nil, func() {})
		must(t, end(s))
		if err := <-ended; !errors.Is(err, want) {
			t.Errorf("reading ended with %v, want %v", err, want)
		}
	}
}

func TestInputThatCameBeforeTheDeadlineIsRead(t *testing.T) {
	client, s := connect(t)
	if !s.Move(new(Loops), nil, nil) { // without Start, as if the loop had yet to get to the reader
		t.Fatal("the socket did not move")
	}
	expect := func(want error) {
		t.Helper()
		if _, err := s.Read(make([]byte, 1)); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	expect(ErrWouldBlock)
	_, err := client.Write([]byte("ab"))
	must(t, err)
	<-s.input
	must(t, s.SetReadDeadline(time.Unix(1, 0)))
	expect(nil)
	expect(os.ErrDeadlineExceeded) // a client that keeps sending does not put the deadline off
}

func TestAnIdleTaskRunsOnABusyLoop(t *testing.T) {
	var loops Loops
	_, s := connect(t)
	serve(t, &loops, s, nil, func() {})
	ran := make(chan struct{})
	for _, priority := range []Priority{Normal, Urgent} {
		var busy *Task
		busy = s.NewTask(priority, func() {
			if t.Context().Err() == nil {
				busy.Wake()
			}
		})
		busy.Wake()
	}
	s.NewTask(Idle, func() { close(ran) }).Wake()
	<-ran
}

func TestInputDoesNotWaitForACrowdOfWrites(t *testing.T) {
	const crowd = 10 * mostUrgent
	var loops Loops
	var written atomic.Int64
	client, s := connect(t)
	writtenBefore, all := make(chan int64, 1), make(chan struct{})
	serve(t, &loops, s, func([]byte) { writtenBefore <- written.Load() }, func() {})
	write := func() {
		for began := time.Now(); time.Since(began) < longestPart/50; { // as long as a large write takes
		}
		if written.Add(1) == crowd {
			close(all)
		}
	}
	l := s.loop.Load()
	l.mu.Lock()
	for range crowd {
		l.enqueue(s.NewTask(Urgent, write))
	}
	_, err := client.Write([]byte("x"))
	l.mu.Unlock()
	must(t, err)
	if n := <-writtenBefore; n > crowd/2 {
		t.Errorf("the input was read after %d of %d writes", n, crowd)
	}
	<-all
}
