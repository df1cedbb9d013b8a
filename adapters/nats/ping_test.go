package nats

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
)

// textClient speaks the protocol as text.
type textClient struct {
	t      *testing.T
	socket net.Conn
	lines  *bufio.Scanner
}

func dialText(t *testing.T, addr string) *textClient {
	socket := must(net.Dial("tcp", addr))(t)
	t.Cleanup(func() { socket.Close() })
	equal(t, socket.SetDeadline(time.Now().Add(patience)), nil)
	return &textClient{t, socket, bufio.NewScanner(socket)}
}

func (c *textClient) send(operations ...string) {
	must(fmt.Fprint(c.socket, strings.Join(operations, "\r\n"), "\r\n"))(c.t)
}

// until returns the lines before the first that starts with prefix.
func (c *textClient) until(prefix string) (lines []string) {
	c.t.Helper()
	for c.lines.Scan() {
		if strings.HasPrefix(c.lines.Text(), prefix) {
			return lines
		}
		lines = append(lines, c.lines.Text())
	}
	c.t.Fatalf("no %s after %q: %v", prefix, lines, c.lines.Err())
	return nil
}

// flush sends operations and a PING, and returns what comes before the PONG.
func (c *textClient) flush(operations ...string) string {
	c.t.Helper()
	c.send(append(operations, "PING")...)
	return strings.Join(c.until("PONG"), "\n")
}

const plainConnect = `CONNECT {"verbose":false,"headers":true}`

func TestConnectAndPingDoNotWaitForTheShard(t *testing.T) {
	s := orders(t, "")
	locked, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	go func() {
		_, _ = s.Submit(func(*broker.Tx) {
			close(locked)
			<-release
		})
	}()
	<-locked
	dialText(t, s.Addr()).flush(plainConnect, "PONG")
}

func TestPongIsNotSentForWhatWasNotStored(t *testing.T) {
	for name, operation := range map[string]string{
		"publish":                   "PUB s.a 0\r\n",
		"request without an answer": "PUB $JS.API.STREAM.DELETE.s 0\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := adaptertest.Start(t, "adapters: ["+testItem+"]\nstreams: {s: {subjects: [s.>]}}", Type)
			c := dialText(t, b.Addr())
			c.flush(plainConnect, "PUB s.a 0\r\n")
			hold := b.HoldSync()
			c.send(operation, "PING")
			hold.Reached()
			hold.Fail()
			for c.lines.Scan() {
				t.Errorf("got %q", c.lines.Text())
			}
		})
	}
}

func TestPongFollowsWhatEarlierPublishesCaused(t *testing.T) {
	c := dialText(t, orders(t, "").Addr())
	pull := func(body string) string { return api("CONSUMER.MSG.NEXT.orders.billing", body) }
	const job = "PUB orders.a 3\r\njob"
	c.flush(plainConnect, "SUB "+inbox+" 1", pull("3"))
	equal(t, strings.Count(c.flush(job, job, job, job), "job"), 3)

	got := c.flush(pull(`{"batch":5,"no_wait":true}`))
	equal(t, strings.Count(got, "job"), 1)
	equal(t, strings.Contains(got, "404 No Messages"), true)
}
