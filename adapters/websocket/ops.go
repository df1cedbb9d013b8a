package websocket

import "github.com/weirmq/weir/broker"

// op describes one kind of request.
type op struct {
	name string
	// keys are the keys that it takes besides "op" and "ref". required is how many of the first ones must be given.
	keys     []string
	required int
	// parse reads every key but "stream", "group" and "consumer". It may be nil.
	parse func(*request, *arguments) *problem
	// run is nil for an op that touches no stream. The Tx checks the user's rights.
	run func(*request, *broker.Tx) (frame, error)
}

// mostKeys is the length of the longest op.keys.
const mostKeys = 8

var opAuth = &op{"auth", []string{"user", "password"}, 2, (*request).parseAuth, nil}

var ops = []*op{
	{"publish", []string{"stream", "fields", "id", "entries", "producer", "key", "delay", "at"}, 1, (*request).parsePublish, (*request).publish},
	{"subscribe", []string{"stream", "group", "consumer", "window", "create", "after", "subject"}, 1, (*request).parseSubscribe, (*request).subscribe},
	{"unsubscribe", []string{"sub"}, 1, (*request).parseUnsubscribe, (*request).unsubscribe},
	{"ack", []string{"stream", "group", "ids"}, 3, (*request).parseAck, (*request).ack},
	{"range", []string{"stream", "start", "end", "count", "reverse"}, 1, (*request).parseRange, (*request).readRange},
	{"nack", []string{"stream", "group", "ids", "consumer", "delay"}, 3, (*request).parseHeld, (*request).nack},
	{"extend", []string{"stream", "group", "ids", "consumer"}, 3, (*request).parseHeld, (*request).extend},
	{"term", []string{"stream", "group", "ids", "consumer", "reason"}, 3, (*request).parseHeld, (*request).term},
	{"cancel", []string{"stream", "tickets"}, 2, (*request).parseCancel, (*request).cancel},
	{"redrive", []string{"stream", "start", "end", "count"}, 1, (*request).parseRedrive, (*request).redrive},
	{"policy", []string{"stream", "group", "set"}, 2, (*request).parseSettings, (*request).policy},
	{"retention", []string{"stream", "set"}, 1, (*request).parseSettings, (*request).retention},
	{"info", []string{"stream"}, 1, nil, (*request).info},
	{"ping", nil, 0, nil, nil},
	opAuth,
}
