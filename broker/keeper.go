package broker

import "iter"

// Keeper is an adapter that stores published messages for subscribers who are slow or away.
// Its methods are called inside a Tx.
type Keeper interface {
	// Admit returns an error if it would have to store a message and cannot. The message,
	// which no stream captures, is then refused. The note is that of PublishOptions.
	Admit(tx *Tx, subject string, note any) error
	// Backlogs yields the queues that have messages.
	Backlogs(tx *Tx) iter.Seq[Backlog]
}

// Backlog is what a Keeper holds for one subscriber.
type Backlog struct {
	// Kind says what has the backlog, in snake_case that starts with the adapter's type.
	Kind string
	// Name tells it from the others of its kind.
	Name            string
	Messages, Bytes int64
}
