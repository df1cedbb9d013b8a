package migrate

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/weirmq/weir/cmd/internal/terminal"
	"github.com/weirmq/weir/core"
)

const (
	dialTime = 10 * time.Second
	// patience is how long a read from a server or a write to it may make no progress.
	patience = 2 * time.Minute
	// window is the most commands whose replies have yet to be read.
	window = 1024
)

// conn is a RESP2 connection for one goroutine.
type conn struct {
	name string // of the server, for errors
	socket
	// reconnect, if it is not nil, tries to replace a socket that is broken.
	reconnect func()
}

// socket is the part of a conn that a reconnection replaces.
type socket struct {
	r        *bufio.Reader
	w        *bufio.Writer
	close    func()
	used     time.Time // when a command was last written
	watching bool      // it has a WATCH or a MULTI, which a new socket would lack
	owed     int       // replies
	failure  error     // the first since the last drain
	broken   error     // it is of no more use
}

// serverError is an error reply.
type serverError struct {
	from *conn
	text string
}

func (e serverError) Error() string { return e.from.name + " answered: " + terminal.Line(e.text) }

type patientConn struct{ net.Conn }

func (c patientConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(patience)) // the read reports a closed connection
	return c.Conn.Read(p)
}

func (c patientConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(patience)) // likewise
	return c.Conn.Write(p)
}

// dial connects. The connection ends with ctx.
func dial(ctx context.Context, a Address) (*conn, error) {
	dialer := &net.Dialer{Timeout: dialTime}
	connect := dialer.DialContext
	if a.TLS != nil {
		connect = (&tls.Dialer{NetDialer: dialer, Config: a.TLS}).DialContext
	}
	link, err := connect(ctx, "tcp", a.Host)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", a.Host, err)
	}
	stop := context.AfterFunc(ctx, func() { _ = link.Close() })
	return &conn{name: a.Host, socket: socket{
		r: bufio.NewReaderSize(patientConn{link}, 64<<10), w: bufio.NewWriterSize(patientConn{link}, 64<<10),
		close: func() { stop(); _ = link.Close() },
	}}, nil
}

func (c *conn) login(a Address) (err error) {
	if a.User != "" {
		_, err = c.do("AUTH", a.User, a.Password)
	} else if a.Password != "" {
		_, err = c.do("AUTH", a.Password)
	}
	if e, ok := errors.AsType[serverError](err); ok { // its text may repeat the password
		if strings.Contains(e.text, "without any password") {
			return fmt.Errorf("%s was given a password, and has none", c.name)
		}
		return fmt.Errorf("%s refused the login: check the user and the password", c.name)
	}
	return err
}

// raw is arguments that are encoded already.
type raw struct {
	count int
	bytes []byte
}

func appendHeader(dst []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(dst, kind), int64(n), 10), '\r', '\n')
}

// add takes strings, integers, IDs and other raws.
func (r *raw) add(args ...any) {
	var scratch [48]byte
	for _, arg := range args {
		var text []byte
		switch arg := arg.(type) {
		case raw:
			r.count, r.bytes = r.count+arg.count, append(r.bytes, arg.bytes...)
			continue
		case string:
			text = append(scratch[:0], arg...)
		case int:
			text = strconv.AppendInt(scratch[:0], int64(arg), 10)
		case int64:
			text = strconv.AppendInt(scratch[:0], arg, 10)
		case core.ID:
			text = arg.AppendTo(scratch[:0])
		default:
			panic(fmt.Sprintf("migrate: an argument of type %T", arg))
		}
		r.count, r.bytes = r.count+1, append(append(appendHeader(r.bytes, '$', len(text)), text...), '\r', '\n')
	}
}

// write adds a command to the output. An error comes with the next reply.
func (c *conn) write(args ...any) {
	command := raw{bytes: make([]byte, 0, 256)}
	command.add(args...)
	c.used = time.Now()
	_, _ = c.w.Write(appendHeader(c.w.AvailableBuffer(), '*', command.count))
	_, _ = c.w.Write(command.bytes)
}

// send writes a command whose reply matters only if it is an error. It may return the error of an earlier command.
// Call drain to get the errors that remain.
func (c *conn) send(args ...any) error {
	if c.owed == 0 {
		c.wake()
	}
	c.write(args...)
	if c.owed++; c.owed < window {
		return nil
	}
	return c.drain()
}

// drain reads the replies that are owed, and returns the first error among them.
func (c *conn) drain() error {
	for ; c.owed > 0; c.owed-- {
		_, err := c.receive()
		c.failure = cmp.Or(c.failure, err)
	}
	err := c.failure
	c.failure = nil
	return err
}

// ready is drain for a command that is about to be written.
func (c *conn) ready() error {
	err := c.drain()
	c.wake()
	return err
}

// do runs a command if all that were sent before it have succeeded.
func (c *conn) do(args ...any) (value, error) {
	if err := c.ready(); err != nil {
		return value{}, err
	}
	c.write(args...)
	return c.receive()
}

// doAll is do for a few commands in one round trip.
func (c *conn) doAll(commands ...[]any) (replies []value, err error) {
	if err := c.ready(); err != nil {
		return nil, err
	}
	for _, args := range commands {
		c.write(args...)
	}
	for range commands {
		v, failure := c.receive()
		replies, err = append(replies, v), cmp.Or(err, failure)
	}
	return replies, err
}

// atomically is doAll in a transaction.
func (c *conn) atomically(commands ...[]any) ([]value, error) {
	replies, err := c.doAll(append(append([][]any{{"MULTI"}}, commands...), []any{"EXEC"})...)
	if err != nil {
		return nil, err
	} else if replies = replies[len(replies)-1].items; len(replies) != len(commands) {
		return nil, c.fail(errMalformed)
	}
	return replies, nil
}

func (c *conn) fail(err error) error {
	if c.broken == nil {
		c.broken = fmt.Errorf("the connection to %s failed: %w", c.name, err)
	}
	return c.broken
}
