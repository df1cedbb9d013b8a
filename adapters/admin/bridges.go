package admin

import (
	"time"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

func direction(route bridge.RouteState) string {
	if route.Group == "" {
		return "in"
	}
	return "out"
}

func (r *request) listBridges() (any, error) {
	states, views := r.service.bridges.States(), []object{}
	err := r.service.b.Do(r.ctx, func(tx *broker.Tx) error { // a monitor has no right to any stream
		for _, s := range states {
			routes := []object{}
			for _, route := range s.Routes {
				view := object{"direction": direction(route), "stream": name(route.Stream), "carried": route.Carried, "dropped": route.Dropped}
				routes = append(routes, view)
				if route.Group == "" {
					view["gaps"], view["lost"] = route.Gaps, route.Lost
					continue
				}
				g, err := tx.Group(route.Stream, route.Group)
				if err != nil {
					return err
				}
				view["group"], view["lag"], view["pending"] = name(route.Group), g.Lag, g.Pending
			}
			views = append(views, object{
				"name": s.Name, "type": s.Type, "remote": s.Remote, "connected": s.Connected, "since": s.Since.UTC().Format(time.RFC3339),
				"last_error": s.LastError, "disconnects": s.Disconnects, "routes": routes,
			})
		}
		return nil
	})
	return object{"bridges": views}, err
}
