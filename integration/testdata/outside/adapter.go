package main

import (
	"context"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

// linesType serves a protocol of lines, with payloads quoted as in Go:
//
//	LOGIN user password    is answered by OK
//	ADD stream "payload"   is answered by OK id
//	JOIN stream group      is answered by OK, and then by JOB id "payload" for one entry at a time
//	ACK id                 is answered by OK
//
// Any request may be answered by ERR and a reason.
var linesType = broker.AdapterType{Name: "lines", New: newAdapter}

type adapter struct {
	opts     broker.ListenOptions
	b        *broker.Broker
	listener *broker.Listener
}

func newAdapter(cfg *config.Config, item config.Adapter) (broker.Adapter, error) {
	var keys broker.ListenConfig
	if err := item.Decode(&keys); err != nil {
		return nil, err
	}
	opts := broker.ListenOptions{Config: keys, Item: item, Refusal: []byte("ERR too many clients\n")}
	return &adapter{opts: opts}, keys.Check(cfg, item)
}

func (a *adapter) Open(b *broker.Broker) (err error) {
	a.b = b
	a.listener, err = b.Listen(a.opts)
	return err
}

func (a *adapter) Serve(ctx context.Context) error {
	a.listener.Serve(ctx, func(conn *broker.Conn) { serve(ctx, a.b, conn) })
	return nil
}
