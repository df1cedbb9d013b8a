package natsbridge

import (
	"context"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// publisher carries one out route.
type publisher struct {
	*adapter
	outRoute
	outbound *bridge.Outbound
	ids      *msgIDs
}

func (a *adapter) newPublishers() (all []*publisher, _ error) {
	var routes []bridge.OutRoute
	for _, out := range a.keys.Out {
		p, route := &publisher{adapter: a, outRoute: out}, out.Route(bridge.GroupName(typeName, a.keys.Name, out.Subject))
		err := a.b.Do(context.Background(), func(tx *broker.Tx) (err error) {
			p.ids, err = startRun(tx, a.keys, route)
			return err
		})
		if err == nil {
			p.outbound, err = bridge.NewOutbound(a.b, a.log, []bridge.OutRoute{route})
		}
		if err != nil {
			return nil, err
		}
		routes, all = append(routes, route), append(all, p)
	}
	return all, bridge.WarnOfLeftovers(a.b, a.log, bridge.GroupName(typeName, a.keys.Name, ""), routes)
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
	return p.outbound.Run(ctx, s)
}
