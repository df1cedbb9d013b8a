package admin

import "github.com/weirmq/weir/broker"

type memberView struct {
	Name      name   `json:"name"`
	Protocol  string `json:"protocol"`
	Connected bool   `json:"connected"`
	Pending   int    `json:"pending"`
	IdleMs    int64  `json:"idle_ms"`
}

func (r *request) members(tx *broker.Tx) ([]memberView, error) {
	consumers, err := tx.Consumers(r.stream, r.group)
	views := make([]memberView, min(len(consumers), maxNested))
	for i := range views {
		c := consumers[i]
		protocol, pushed := tx.MemberProtocol(r.stream, r.group, c.Name)
		switch {
		case protocol != "":
		case c.Name == "nats":
			protocol = "nats"
		default: // it has not read since the broker started
			protocol = "resp"
		}
		views[i] = memberView{name(c.Name), protocol, pushed || c.Attached, c.Pending, max(tx.Now()-c.SeenAt, 0)}
	}
	return views, err
}
