package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// Broker is a connection to a running broker, which the caller closes.
type Broker struct {
	Identity
	conn net.Conn
	in   *json.Decoder
}

// Found lists the brokers on this machine.
type Found struct {
	Brokers []*Broker
	// Foreign counts the brokers of other users or containers, and Silent those that did not answer.
	Foreign, Silent int
}

// Find connects to every broker that the caller may reload.
func Find() (s Found, _ error) {
	names, err := sockets()
	if err != nil {
		return s, fmt.Errorf("looking for brokers: %w", err)
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, name := range names {
		calls.Go(func() {
			b, err := call(name)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				s.Brokers = append(s.Brokers, b)
			case errors.Is(err, os.ErrPermission):
				s.Foreign++
			case os.IsTimeout(err):
				s.Silent++
			}
		})
	}
	calls.Wait()
	return s, nil
}

func call(name string) (*Broker, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: name})
	if err != nil {
		return nil, err
	}
	b := &Broker{conn: conn, in: json.NewDecoder(io.LimitReader(conn, maxAnswerSize))}
	_ = conn.SetDeadline(time.Now().Add(identityTimeout)) // a closed socket fails the read too
	if err = os.ErrPermission; mayBeCalled(conn) {
		err = b.in.Decode(&b.Identity)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Reload waits for the verdict, which a broker that is still starting gives once it is ready.
func (b *Broker) Reload(ctx context.Context) (v Verdict, _ error) {
	defer context.AfterFunc(ctx, b.Close)()
	_ = b.conn.SetDeadline(time.Time{}) // a closed socket fails the write too
	_, err := io.WriteString(b.conn, request)
	if err == nil {
		err = b.in.Decode(&v)
	}
	if err != nil {
		return v, fmt.Errorf("process %d gave no verdict (%w); its log says whether it has reloaded", b.PID, err)
	}
	return v, nil
}

// Close may be called more than once.
func (b *Broker) Close() { _ = b.conn.Close() }
