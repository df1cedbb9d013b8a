package core

import (
	"errors"
	"fmt"
)

// An operation that returns one of these has changed nothing. Match them with
// errors.Is.
var (
	// ErrNoStream means that the stream does not exist.
	ErrNoStream = errors.New("no such stream")
	// ErrNoGroup means that the stream exists and the group does not.
	ErrNoGroup = errors.New("no such group")
	// ErrNoConsumer means that the group exists and the push consumer does not.
	ErrNoConsumer = errors.New("no such consumer")
	// ErrGroupExists means that the stream has a group of that name already.
	ErrGroupExists = errors.New("the group exists already")
	// ErrOverlap means that another stream captures some of the subjects.
	ErrOverlap = errors.New("the subjects overlap another stream's")

	// ErrIDTooSmall means that an ID would not stay above the stream's entries.
	ErrIDTooSmall = errors.New("the ID is not above the stream's last")
	// ErrIDsExhausted means that the stream's last ID is the greatest possible.
	ErrIDsExhausted = errors.New("the stream has used the last possible ID")
	// ErrIDBelowDeleted means that a last ID would fall below a deleted entry's.
	ErrIDBelowDeleted = errors.New("the ID is below that of a deleted entry")
	// ErrCountTooSmall means that a stream would count fewer entries ever added
	// than it has.
	ErrCountTooSmall = errors.New("the count of entries added is below the stream's length")

	// ErrInvalid means that the request can never succeed as it is written.
	ErrInvalid = errors.New("invalid request")
	// ErrDenied means that whoever made the request may not make it. The broker decides that, not the engine.
	ErrDenied = errors.New("permission denied")
	// ErrTooLarge means that an entry, name or value can never be stored.
	ErrTooLarge = errors.New("too large")
	// ErrFull means that there is no room now, and may be later.
	ErrFull = errors.New("full")
	// ErrSubjectFull is the ErrFull of a subject that is at its stream's MaxPerSubject.
	ErrSubjectFull = fmt.Errorf("the subject is %w", ErrFull)
	// ErrIndexFull is the ErrFull of an index by subject, at Options.MaxIndexMemory.
	ErrIndexFull = fmt.Errorf("the index by subject is %w", ErrFull)

	// ErrWrongType means that a name holds another type than the operation is for. The error also matches
	// ErrNoStream if the operation needs an existing stream, and otherwise ErrInvalid.
	ErrWrongType = errors.New("wrong type")
	// ErrReserved means that no value may have a name, because a stream needs it. It also matches ErrInvalid.
	ErrReserved error = refusal{ErrInvalid, "the name is reserved for a stream"}
	// ErrValuesFull means that values would exceed Options.MaxValueMemory. It also matches ErrFull.
	ErrValuesFull error = refusal{ErrFull, "values have reached their limit of memory"}
)

// refusal is an error of one of the kinds above, with a text of its own.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// MaxNameSize is the most bytes in the name of a stream, group, consumer or
// producer.
const MaxNameSize = 64 << 10

func checkName(of string, size int) error {
	if size <= MaxNameSize {
		return nil
	}
	return refusal{ErrTooLarge, fmt.Sprintf("a %s's name may have %d bytes, and this one has %d", of, MaxNameSize, size)}
}
