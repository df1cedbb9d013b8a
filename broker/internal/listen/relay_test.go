package listen

import (
	"context"
	"io"
	"log/slog"
	"net"
	"testing"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/broker/internal/budget"
	"github.com/weirmq/weir/config"
	"github.com/weirmq/weir/internal/admission"
	"github.com/weirmq/weir/internal/network"
	"github.com/weirmq/weir/internal/replica"
)

// handingOver is a cluster whose leader is this node when first asked, and after that a node that refuses clients.
type handingOver struct{ asked bool }

func (h *handingOver) View() replica.View {
	ended := make(chan struct{})
	if h.asked {
		return replica.View{Leader: "b", Ended: ended}
	}
	h.asked = true
	close(ended)
	return replica.View{Leader: "a", Local: true, Ended: ended}
}

func (*handingOver) Tunnel(context.Context, replica.View) (replica.Tunnel, error) {
	return nil, passRefusal("no such listener")
}

func TestAClientThatWasSentToALeaderDuringAHandOverIsNotPassedOn(t *testing.T) {
	for sendsTo, want := range map[string]string{"resp": "", "": "passed on"} {
		ports := &Ports{
			Network: network.OS{}, Logger: slog.New(slog.DiscardHandler), Cluster: new(handingOver), Users: access.NewUsers(nil),
			Gate: admission.New(admission.Limits{Clients: 10, Strangers: 10, Total: 20}), Budget: budget.New(1 << 20),
		}
		t.Cleanup(ports.Close)
		for i, opts := range []Options{{Item: config.Adapter{Type: "resp"}, NoLeader: []byte("passed on")}, {SendsTo: sendsTo}} {
			opts.Config.Listen = "127.0.0.1:0"
			if _, err := ports.Bind(new(config.Config), i, opts, ToLeader); err != nil {
				t.Fatal(err)
			}
		}
		conn, err := net.Dial("tcp", ports.All()[0].Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(conn)
		_ = conn.Close()
		if err != nil || string(got) != want {
			t.Errorf("with SendsTo %q the client read %q, %v; want %q", sendsTo, got, err, want)
		}
	}
}
