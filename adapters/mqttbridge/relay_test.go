package mqttbridge

import (
	"bufio"
	"context"
	"net"
	"sync"
	"testing"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// passage is a packet on its way through a relay.
type passage struct {
	packet     packets.ControlPacket
	fromBridge bool
	// pass sends it on, now or later. cut ends its connection, and ended says that
	// the relay has closed.
	pass, cut func()
	ended     <-chan struct{}
}

func (p passage) isPuback() bool {
	_, ok := p.packet.(*packets.PubackPacket)
	return ok
}

// relay stands between a bridge and its remote, and shows a test every packet.
type relay struct {
	addr  string
	close func()
}

func startRelay(t *testing.T, remote string, handle func(passage)) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", remote)
			if err != nil {
				near.Close()
				continue
			}
			cut := func() { _, _ = near.Close(), far.Close() }
			context.AfterFunc(ctx, cut)
			running.Go(func() { forward(near, far, passage{fromBridge: true, cut: cut, ended: ctx.Done()}, handle) })
			running.Go(func() { forward(far, near, passage{cut: cut, ended: ctx.Done()}, handle) })
		}
	})
	r := &relay{listener.Addr().String(), func() {
		listener.Close()
		stop()
		running.Wait()
	}}
	t.Cleanup(r.close)
	return r
}

func forward(from, to net.Conn, p passage, handle func(passage)) {
	defer func() { _ = to.(*net.TCPConn).CloseWrite() }()
	for source := bufio.NewReader(from); ; {
		packet, err := packets.ReadPacket(source)
		if err != nil {
			return
		}
		p.packet, p.pass = packet, func() { _ = packet.Write(to) }
		handle(p)
	}
}
