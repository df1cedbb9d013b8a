package websocket

import "github.com/weirmq/weir/broker"

// op describes one kind of request.
type op struct {
	name string
	// keys are those it takes besides "op" and "ref". The first few are required.
	keys     []string
	required int
	// parse reads all but "stream", "group" and "consumer", and may be nil.
	parse func(*request, *arguments) *problem
	// run is nil for an op that the connection carries out itself.
	run func(*request, *broker.Tx) (frame, error)
}

// mostKeys is the length of the longest op.keys.
const mostKeys = 8

var (
	opSubscribe   = &op{"subscribe", []string{"stream", "group", "consumer", "window", "create", "after", "subject"}, 1, (*request).parseSubscribe, nil}
	opUnsubscribe = &op{"unsubscribe", []string{"sub"}, 1, (*request).parseUnsubscribe, nil}
	opNack        = &op{"nack", []string{"stream", "group", "ids", "consumer", "delay"}, 3, (*request).parseHeld, (*request).nack}
	opExtend      = &op{"extend", []string{"stream", "group", "ids", "consumer"}, 3, (*request).parseHeld, (*request).extend}
	opTerm        = &op{"term", []string{"stream", "group", "ids", "consumer", "reason"}, 3, (*request).parseHeld, (*request).term}

	ops = []*op{
		{"publish", []string{"stream", "fields", "id", "entries", "producer", "key", "delay", "at"}, 1, (*request).parsePublish, (*request).publish},
		opSubscribe, opUnsubscribe,
		{"ack", []string{"stream", "group", "ids"}, 3, (*request).parseAck, (*request).ack},
		{"range", []string{"stream", "start", "end", "count", "reverse"}, 1, (*request).parseRange, (*request).readRange},
		opNack, opExtend, opTerm,
		{"cancel", []string{"stream", "tickets"}, 2, (*request).parseCancel, (*request).cancel},
		{"redrive", []string{"stream", "start", "end", "count"}, 1, (*request).parseRedrive, (*request).redrive},
		{"policy", []string{"stream", "group", "set"}, 2, (*request).parseSettings, (*request).policy},
		{"retention", []string{"stream", "set"}, 1, (*request).parseSettings, (*request).retention},
		{"info", []string{"stream"}, 1, nil, (*request).info},
		{"ping", nil, 0, nil, func(r *request, _ *broker.Tx) (frame, error) { return okFrame{ref: r.ref}, nil }},
	}
)
