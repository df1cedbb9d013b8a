package shard

import (
	"cmp"

	"github.com/weirmq/weir/broker/internal/access"
	"github.com/weirmq/weir/core"
)

// Every operation of the engine that reads or changes a client's data is wrapped in rights_simple.go or
// rights_special.go, so that it checks the rights of the Tx's user first. An adapter's own storage (SetState and
// Hidden) needs no right. A test fails if a new operation is neither wrapped nor listed as free.

// User returns the user that tx acts for, or nil if it acts for the broker. A nil User has every right.
func (tx *Tx) User() *access.User { return tx.actor.User() }

// May checks a right of the user that tx acts for. Operations do that themselves. Call it to refuse a request
// before the first of several operations, because there is no rollback.
func (tx *Tx) May(r access.Right, stream string) error { return tx.User().May(r, stream) }

// Require is May for a request that goes on, such as a blocked read. If tx acts for a connection, a reload that
// takes the right away closes the connection.
func (tx *Tx) Require(r access.Right, stream string) error { return tx.actor.Require(r, stream) }

// As makes tx act for another user while fn runs, or for the broker if user is nil.
func (tx *Tx) As(user *access.User, fn func()) {
	defer func(actor access.Actor) { tx.actor = actor }(tx.actor)
	tx.actor = access.ForUser(user)
	fn()
}

// Unchecked returns the engine's operations without any check of rights. It is for an adapter's own bookkeeping,
// such as looking up a stream's length for the reply to a user who may only write.
func (tx *Tx) Unchecked() *core.Tx { return &tx.Tx }

// Denied returns and forgets the first refusal of an operation that has no error result, such as DeleteStream.
// Such an operation does nothing if its right is missing, and returns a zero value.
func (tx *Tx) Denied() (err error) {
	err, tx.denied = tx.denied, nil
	return err
}

// allowed is May for an operation that has no error result.
func (tx *Tx) allowed(r access.Right, stream string) bool { return tx.noteDenial(tx.May(r, stream)) }

// noteDenial keeps an error for Denied, and reports whether there is none.
func (tx *Tx) noteDenial(err error) (allowed bool) {
	tx.denied = cmp.Or(tx.denied, err)
	return err == nil
}

// checked runs an operation unless it has been denied.
func checked[T any](denial error, operation func() (T, error)) (result T, _ error) {
	if denial != nil {
		return result, denial
	}
	return operation()
}

func checkedErr(denial error, operation func() error) error {
	if denial != nil {
		return denial
	}
	return operation()
}
