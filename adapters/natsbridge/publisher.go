package natsbridge

import (
	"context"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// publisher runs one out route.
type publisher struct {
	*adapter
	outRoute
	outbound *bridge.Outbound
	ids      *msgIDs
}

func (a *adapter) newPublisher(out outRoute) (*publisher, error) {
	p := &publisher{adapter: a, outRoute: out}
	route := out.Route(bridge.GroupName(typeName, a.keys.Name, out.Subject))
	err := a.b.Do(context.Background(), func(tx *broker.Tx) (err error) {
		p.ids, err = startRun(tx, a.keys, route)
		return err
	})
	if err == nil {
		p.outbound, err = bridge.NewOutbound(a.b, a.log, []bridge.OutRoute{route})
	}
	return p, err
}

func (p *publisher) run(ctx context.Context, up func()) error {
	c, err := p.remote.connect(ctx, nil)
	if err != nil {
		return err
	}
	defer c.close()
	s, err := newSender(c, p)
	if err != nil {
		return c.explain(err)
	}
	up()
	return p.outbound.Run(ctx, c.Conn, s)
}
