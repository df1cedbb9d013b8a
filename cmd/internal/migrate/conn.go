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
	dialTimeout = 10 * time.Second
	// ioTimeout is how long a read or a write may make no progress.
	ioTimeout = 2 * time.Minute
	// maxUnread is the most commands whose replies have yet to be read.
	maxUnread = 1024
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
	r             *bufio.Reader
	w             *bufio.Writer
	close         func()
	lastUsed      time.Time // when a command was last written
	inTransaction bool      // a WATCH or a MULTI is open, and a new socket would lose it
	unread        int       // replies that have not been read
	failure       error     // the first error reply since the last drain
	broken        error     // why the socket can no longer be used
}

// serverError is an error reply.
type serverError struct {
	from *conn
	text string
}

func (e serverError) Error() string { return e.from.name + " answered: " + terminal.Line(e.text) }

type deadlineConn struct{ net.Conn }

func (c deadlineConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(ioTimeout)) // the read reports a closed connection
	return c.Conn.Read(p)
}

func (c deadlineConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(ioTimeout)) // likewise
	return c.Conn.Write(p)
}

// dial connects. The connection ends with ctx.
func dial(ctx context.Context, a Address) (*conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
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
		r: bufio.NewReaderSize(deadlineConn{link}, 64<<10), w: bufio.NewWriterSize(deadlineConn{link}, 64<<10),
		close: func() { stop(); _ = link.Close() },
	}}, nil
}

func (c *conn) login(a Address) (err error) {
	if a.User != "" {
		_, err = c.do("AUTH", a.User, a.Password)
	} else if a.Password != "" {
		_, err = c.do("AUTH", a.Password)
	}
	if e, ok := errors.AsType[serverError](err); ok { // the reply may repeat the password
		if strings.Contains(e.text, "without any password") {
			return fmt.Errorf("%s was given a password, and has none", c.name)
		}
		return fmt.Errorf("%s refused the login: check the user and the password", c.name)
	}
	return err
}

// encodedArgs holds arguments that are already in RESP.
type encodedArgs struct {
	count int
	bytes []byte
}

func appendHeader(dst []byte, kind byte, n int) []byte {
	return append(strconv.AppendInt(append(dst, kind), int64(n), 10), '\r', '\n')
}

// add takes strings, integers, IDs and other encodedArgs.
func (r *encodedArgs) add(args ...any) {
	var scratch [48]byte
	for _, arg := range args {
		var text []byte
		switch arg := arg.(type) {
		case encodedArgs:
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

// write buffers a command. A failure to write is reported with the next reply.
func (c *conn) write(args ...any) {
	command := encodedArgs{bytes: make([]byte, 0, 256)}
	command.add(args...)
	c.lastUsed = time.Now()
	_, _ = c.w.Write(appendHeader(c.w.AvailableBuffer(), '*', command.count))
	_, _ = c.w.Write(command.bytes)
}

// send writes a command whose reply matters only if it is an error. It may return the error of an earlier command.
// Call drain to get the errors that remain.
func (c *conn) send(args ...any) error {
	if c.unread == 0 {
		c.checkIdle()
	}
	c.write(args...)
	c.unread++
	if c.unread < maxUnread {
		return nil
	}
	return c.drain()
}

// drain reads the unread replies, and returns the first error among them.
func (c *conn) drain() error {
	for ; c.unread > 0; c.unread-- {
		_, err := c.receive()
		c.failure = cmp.Or(c.failure, err)
	}
	err := c.failure
	c.failure = nil
	return err
}

// drainAndCheck prepares the connection for a command whose reply the caller will read.
func (c *conn) drainAndCheck() error {
	err := c.drain()
	c.checkIdle()
	return err
}

// do runs a command, unless an earlier command has failed.
func (c *conn) do(args ...any) (value, error) {
	replies, err := c.doAll(args)
	return value{items: replies}.at(0), err
}

// doAll is do for a few commands in one round trip.
func (c *conn) doAll(commands ...[]any) (replies []value, err error) {
	if err := c.drainAndCheck(); err != nil {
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

// transact is doAll between MULTI and EXEC.
func (c *conn) transact(commands ...[]any) ([]value, error) {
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
