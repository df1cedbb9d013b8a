package clusterclients

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func TestPushSubscribersGoOnAfterAFailover(t *testing.T) {
	c := prepare(t, orders, "nats")
	c.StartAll()
	leader := c.Leader()
	follower := c.Others(leader)[0]
	nc, err := nats.Connect(follower.Addr("nats"), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must(t, err)
	defer nc.Close()
	js, err := nc.JetStream()
	must(t, err)
	worker, err := js.QueueSubscribeSync("orders.>", "workers")
	must(t, err)
	ordered, err := js.SubscribeSync("orders.>", nats.OrderedConsumer(), nats.IdleHeartbeat(250*time.Millisecond))
	must(t, err)
	for _, payload := range []string{"before", "after"} {
		if payload == "after" {
			leader.Kill()
		}
		c.Leader().Dial().Do("PUBLISH", "orders.eu", payload)
		for _, sub := range []*nats.Subscription{ordered, worker} {
			m, err := sub.NextMsg(time.Minute)
			must(t, err)
			if expectContains(t, string(m.Data), payload); sub == worker {
				must(t, m.AckSync())
			}
		}
	}
}
