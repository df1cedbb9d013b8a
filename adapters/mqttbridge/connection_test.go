package mqttbridge

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// connectByPipe returns a connection and its far end, which has accepted the
// login. It works in a synctest bubble, where timeouts take no time.
func connectByPipe(t *testing.T, handler func(mqtt.Message)) (*connection, net.Conn) {
	near, far := net.Pipe()
	go func() {
		if _, err := packets.ReadPacket(far); err == nil {
			_ = packets.NewControlPacket(packets.Connack).Write(far)
		}
	}()
	r := &remote{dial: func(context.Context, string, string) (net.Conn, error) { return near, nil }}
	c, err := r.connect(t.Context(), "weir", handler, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Abort(nil); c.close() })
	return c, far
}

func TestSlowRemoteGetsEachMessageOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, far := connectByPipe(t, nil)
		const messages = 6
		go func() {
			for i := range messages {
				_, _ = sender{c, []outRoute{{Topic: "c"}}}.Send(0, core.Entry{}, broker.Message{Payload: []byte(strconv.Itoa(i))})
			}
		}()
		for i := range messages {
			<-time.After(3*enqueueTimeout + time.Millisecond)
			packet, err := packets.ReadPacket(far)
			if publish, ok := packet.(*packets.PublishPacket); !ok || string(publish.Payload) != strconv.Itoa(i) {
				t.Fatalf("message %d was %v, %v", i, packet, err)
			}
		}
	})
}

func TestSilentRemoteEndsTheConnection(t *testing.T) {
	for _, readsPings := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			c, far := connectByPipe(t, nil)
			began := time.Now()
			if readsPings {
				_, _ = io.Copy(io.Discard, far)
			}
			<-c.Context().Done()
			if got := context.Cause(c.Context()); !errors.Is(got, bridge.ErrSilent) || time.Since(began) > 70*time.Second {
				t.Errorf("ended after %v with %v", time.Since(began), got)
			}
		})
	}
}

// slowSecond is what a link of 128 kbit/s carries in a second.
const slowSecond = 16_000

func TestLargeMessageArrivesOverASlowLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		received := make(chan mqtt.Message, 1)
		c, far := connectByPipe(t, func(m mqtt.Message) { received <- m })
		var heard atomic.Int64
		heard.Store(time.Now().Unix())
		go func() {
			for _, err := packets.ReadPacket(far); err == nil; _, err = packets.ReadPacket(far) {
				heard.Store(time.Now().Unix())
			}
		}()
		var wire bytes.Buffer
		_ = (&packets.PublishPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Publish}, TopicName: "t", Payload: make([]byte, 8<<20)}).Write(&wire)
		for piece := range slices.Chunk(wire.Bytes(), slowSecond) {
			<-time.After(time.Second)
			if _, err := far.Write(piece); err != nil || time.Since(time.Unix(heard.Load(), 0)) > keepAlive {
				t.Fatalf("the bridge stopped pinging, or hung up with %v", context.Cause(c.Context()))
			}
		}
		if m := <-received; len(m.Payload()) != 8<<20 {
			t.Errorf("got %d bytes", len(m.Payload()))
		}
	})
}

// Buffers on the way take the whole message at once, so the bridge sees no progress.
func TestLargeMessageLeavesOverASlowLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, far := connectByPipe(t, nil)
		receipt, _ := sender{c, []outRoute{{Topic: "c"}}}.Send(0, core.Entry{}, broker.Message{Payload: make([]byte, 8<<20)})
		packet, _ := packets.ReadPacket(far)
		go func() { _, _ = io.Copy(io.Discard, far) }()
		<-time.After(8 << 20 / slowSecond * time.Second)
		if err := (&packets.PubackPacket{FixedHeader: packets.FixedHeader{MessageType: packets.Puback}, MessageID: packet.Details().MessageID}).Write(far); err != nil {
			t.Fatal(context.Cause(c.Context()))
		}
		<-receipt.Done()

		// With nothing in transit, silence is noticed as soon as ever.
		began := time.Now()
		if <-c.Context().Done(); receipt.Error() != nil || time.Since(began) > 70*time.Second {
			t.Errorf("the receipt has %v, and the connection ended after %v", receipt.Error(), time.Since(began))
		}
	})
}
