package websocket

import "github.com/weirmq/weir/broker"

// op describes one kind of request.
type op struct {
	name string
	// right is the least right that the user needs to the request's stream, if the request names one.
	right broker.Right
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
	opAuth        = &op{"auth", broker.List, []string{"user", "password"}, 2, (*request).parseAuth, nil}
	opSubscribe   = &op{"subscribe", broker.Read, []string{"stream", "group", "consumer", "window", "create", "after", "subject"}, 1, (*request).parseSubscribe, nil}
	opUnsubscribe = &op{"unsubscribe", broker.List, []string{"sub"}, 1, (*request).parseUnsubscribe, nil}
	opNack        = &op{"nack", broker.Consume, []string{"stream", "group", "ids", "consumer", "delay"}, 3, (*request).parseHeld, (*request).nack}
	opExtend      = &op{"extend", broker.Consume, []string{"stream", "group", "ids", "consumer"}, 3, (*request).parseHeld, (*request).extend}
	opTerm        = &op{"term", broker.Consume, []string{"stream", "group", "ids", "consumer", "reason"}, 3, (*request).parseHeld, (*request).term}

	ops = []*op{
		{"publish", broker.Write, []string{"stream", "fields", "id", "entries", "producer", "key", "delay", "at"}, 1, (*request).parsePublish, (*request).publish},
		opSubscribe, opUnsubscribe,
		{"ack", broker.Consume, []string{"stream", "group", "ids"}, 3, (*request).parseAck, (*request).ack},
		{"range", broker.Read, []string{"stream", "start", "end", "count", "reverse"}, 1, (*request).parseRange, (*request).readRange},
		opNack, opExtend, opTerm,
		{"cancel", broker.Write, []string{"stream", "tickets"}, 2, (*request).parseCancel, (*request).cancel},
		{"redrive", broker.Manage, []string{"stream", "start", "end", "count"}, 1, (*request).parseRedrive, (*request).redrive},
		{"policy", broker.Describe, []string{"stream", "group", "set"}, 2, (*request).parseSettings, (*request).policy},
		{"retention", broker.Describe, []string{"stream", "set"}, 1, (*request).parseSettings, (*request).retention},
		{"info", broker.Describe, []string{"stream"}, 1, nil, (*request).info},
		{"ping", broker.List, nil, 0, nil, func(r *request, _ *broker.Tx) (frame, error) { return okFrame{ref: r.ref}, nil }},
		opAuth,
	}
)
