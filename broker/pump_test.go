package broker_test

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/broker/adaptertest"
)

// appendEach is a Protocol in which each byte asks for an append, and each reply fills the Outbox.
type appendEach struct {
	pump   *broker.Pump[byte]
	queued int
}

func (p *appendEach) Read(in *broker.Input) error {
	err := in.Fill(100)
	p.queued = len(in.Bytes())
	in.Cut(p.queued)
	return err
}

func (p *appendEach) Prepare(context.Context) (bool, error) { return p.queued > 0, nil }
func (p *appendEach) End(error)                             {}
func (p *appendEach) Encode(out *broker.Output, b *byte)    { out.Buf = append(out.Buf, *b) }

func (p *appendEach) Run(tx *broker.Tx) error {
	p.queued--
	err := add("s", "v")(tx)
	p.pump.Put('+', 1, tx.Commit())
	return err
}

// connectedPump runs a Pump over a pipe, which buffers nothing. ended gets the result of Run.
func connectedPump(t *testing.T, b *adaptertest.Broker, conn *broker.Conn) (client net.Conn, ended chan error) {
	client, server := net.Pipe()
	p := &appendEach{pump: broker.NewPump[byte](b.Broker, conn, broker.PumpOptions{Stream: server, Limit: 1})}
	return client, started(func() error { return p.pump.Run(t.Context(), p) })
}

func TestClientThatIsDroppedWhileItWaitsForRoomRunsNoMoreRequests(t *testing.T) {
	conn := acceptedConn(t)
	bubble(t, plain, func(t *testing.T, b *adaptertest.Broker) {
		client, ended := connectedPump(t, b, conn)
		_, err := io.WriteString(client, "12345")
		expect(t, err, nil)
		synctest.Wait()
		expect(t, length(b, "s"), 1)

		_, err = client.Read(make([]byte, 1))
		expect(t, err, nil)
		synctest.Wait()
		expect(t, length(b, "s"), 2)

		client.Close()
		expect(t, <-ended, broker.ErrClosed)
		expect(t, length(b, "s"), 2)
	})
}

// acceptedConn returns a connection to another broker, because a bubble cannot wait for sockets.
func acceptedConn(t *testing.T) *broker.Conn {
	var l *broker.Listener
	b, err := openWith(t, "", &scripted{
		open: func(b *broker.Broker) (err error) {
			l, err = b.Listen(broker.ListenOptions{Config: broker.ListenConfig{Listen: "127.0.0.1:0"}})
			return err
		},
		serve: func(context.Context) {},
		leave: func() {},
	})
	expect(t, err, nil)
	client, err := net.Dial("tcp", l.Addr().String())
	expect(t, err, nil)
	conn, err := l.Accept()
	expect(t, err, nil)
	t.Cleanup(func() {
		client.Close()
		conn.Close()
		expect(t, b.Close(), nil)
	})
	return conn.(*broker.Conn)
}
