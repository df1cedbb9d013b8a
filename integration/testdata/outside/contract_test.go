package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/weirmq/weir/broker/adaptertest"
)

func TestContract(t *testing.T) {
	adaptertest.Run(t, adaptertest.Contract{Type: linesType, Push: true, Setup: func(t *testing.T) adaptertest.Driver {
		return adaptertest.Driver{
			Item:      `{type: lines, listen: "127.0.0.1:0"}`,
			Publisher: func(b *adaptertest.Broker) adaptertest.Publisher { return dial(t, b) },
			Worker: func(b *adaptertest.Broker) adaptertest.Worker {
				r := dial(t, b)
				if err := r.ask(t.Context(), "JOIN "+adaptertest.Out+" "+adaptertest.Group); err != nil {
					t.Fatal(err)
				}
				return r
			},
		}
	}})
}

// remote is the far side of a connection.
type remote struct {
	conn   net.Conn
	reader *bufio.Reader
	jobs   []string // lines that came while a reply was awaited
	lastID string
}

func dial(t *testing.T, b *adaptertest.Broker) *remote {
	conn, err := net.Dial("tcp", b.Addr())
	if err != nil {
		t.Fatal(err)
	}
	return &remote{conn: conn, reader: bufio.NewReader(conn)}
}

func (r *remote) Close() { _ = r.conn.Close() }

func (r *remote) Publish(ctx context.Context, payload []byte) error {
	return r.ask(ctx, fmt.Sprintf("ADD %s %q", adaptertest.In, payload))
}

func (r *remote) Ack(ctx context.Context) error { return r.ask(ctx, "ACK "+r.lastID) }

func (r *remote) Receive(ctx context.Context) (payload []byte, err error) {
	var job string
	if len(r.jobs) > 0 {
		job, r.jobs = r.jobs[0], r.jobs[1:]
	} else if job, err = r.read(ctx); err != nil {
		return nil, err
	}
	_, err = fmt.Sscanf(job, "JOB %s %q", &r.lastID, &payload)
	return payload, err
}

func (r *remote) ask(ctx context.Context, request string) error {
	if _, err := fmt.Fprintln(r.conn, request); err != nil {
		return err
	}
	for {
		switch line, err := r.read(ctx); {
		case err != nil || strings.HasPrefix(line, "OK"):
			return err
		case strings.HasPrefix(line, "JOB "):
			r.jobs = append(r.jobs, line)
		default:
			return errors.New(line)
		}
	}
}

func (r *remote) read(ctx context.Context) (string, error) {
	defer context.AfterFunc(ctx, r.Close)()
	return r.reader.ReadString('\n')
}
