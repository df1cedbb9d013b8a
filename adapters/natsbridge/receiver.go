package natsbridge

import (
	"github.com/nats-io/nats.go"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/broker"
)

// receiver is what core and JetStream in routes have in common.
type receiver struct {
	*adapter
	inRoute
	inbound *bridge.Inbound
}

// arrival returns an Arrival that appends msg. It has no Ack.
func (r *receiver) arrival(msg *nats.Msg) bridge.Arrival {
	fields := fieldsOf(msg)
	return bridge.Arrival{Topic: msg.Subject, Size: msg.Size(), Streams: []string{r.Stream}, Store: func(tx *broker.Tx, stream string) error {
		return r.sizeLimit.Append(tx, stream, fields)
	}}
}

// gap is Log.Gap for the route's stream.
func (r *receiver) gap(lost int64, event string, attrs ...any) {
	r.log.Gap([]string{r.Stream}, lost, event, attrs...)
}
