package mqttbridge

import (
	"context"
	"net"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// connectByPipe returns a connection and its far end, which has accepted the
// login. It works in a synctest bubble, where timeouts take no time.
func connectByPipe(t *testing.T) (*connection, net.Conn) {
	near, far := net.Pipe()
	go func() {
		if _, err := packets.ReadPacket(far); err == nil {
			_ = packets.NewControlPacket(packets.Connack).Write(far)
		}
	}()
	r := &remote{open: func(context.Context, string, string) (net.Conn, error) { return near, nil }}
	c, err := r.connect(t.Context(), "weir", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Abort(nil); c.close() })
	return c, far
}

func TestSlowRemoteGetsEachMessageOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, far := connectByPipe(t)
		const messages = 6
		go func() {
			for i := range messages {
				_, _ = sender{c, []outRoute{{Topic: "c"}}}.Send(0, core.ID{}, broker.Message{Payload: []byte(strconv.Itoa(i))})
			}
		}()
		for i := range messages {
			<-time.After(3*handOverTimeout + time.Millisecond)
			packet, err := packets.ReadPacket(far)
			if publish, ok := packet.(*packets.PublishPacket); !ok || string(publish.Payload) != strconv.Itoa(i) {
				t.Fatalf("message %d was %v, %v", i, packet, err)
			}
		}
	})
}

func TestSilentRemoteEndsTheConnection(t *testing.T) {
	for cause, readsPing := range map[string]bool{"did not answer in time": true, "i/o timeout": false} {
		synctest.Test(t, func(t *testing.T) {
			c, far := connectByPipe(t)
			began := time.Now()
			if readsPing {
				_, _ = packets.ReadPacket(far)
			}
			<-c.Context().Done()
			if got := context.Cause(c.Context()); !strings.Contains(got.Error(), cause) || time.Since(began) > 70*time.Second {
				t.Errorf("ended after %v with %v, want %q", time.Since(began), got, cause)
			}
		})
	}
}
