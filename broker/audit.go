package broker

import "github.com/weirmq/weir/broker/internal/audit"

// Audit logs an administrative change with the user and address of the client that b acts for, if there is one. The
// details are names and values, as for slog. A Tx logs the changes that it makes by itself.
func (b *Broker) Audit(action string, details ...any) {
	if from := b.actor.From(); from != nil {
		b.node.audit.Add(audit.Change{Kind: audit.Kind{User: b.actor.User().Name(), Action: action}, From: from, Details: details})
	}
}
