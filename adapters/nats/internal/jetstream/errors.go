package jetstream

import (
	"errors"
	"fmt"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// apiError is the error in a JetStream reply. Clients switch on its ErrCode, and some on its text.
type apiError struct {
	Code        int    `json:"code"`
	ErrCode     int    `json:"err_code"`
	Description string `json:"description"`
}

func (e *apiError) Error() string { return e.Description }

// errorKind is the two codes of an apiError.
type errorKind struct{ code, errCode int }

// The kinds whose texts vary.
var (
	badRequest     = errorKind{400, 10003}
	denied         = errorKind{403, 10003}
	badJSON        = errorKind{400, 10025}
	badStream      = errorKind{500, 10052}
	badConsumer    = errorKind{500, 10012}
	badStart       = errorKind{400, 10094}
	wrongSequence  = errorKind{400, 10071}
	wrongMessageID = errorKind{400, 10070}
	notDeleted     = errorKind{500, 10057}
	notPurged      = errorKind{500, 10110}
	notStored      = errorKind{503, 10077}
	notRolledUp    = errorKind{500, 10111}
)

var (
	errNoStream       = &apiError{404, 10059, "stream not found"}
	errNoConsumer     = &apiError{404, 10014, "consumer not found"}
	errNoMessage      = &apiError{404, 10037, "no message found"}
	errStreamExists   = &apiError{400, 10058, "stream name already in use with a different configuration"}
	errOverlap        = &apiError{400, 10065, "subjects overlap with an existing stream"}
	errStreamName     = &apiError{400, 10056, "stream name in subject does not match request"}
	errWrongStream    = &apiError{400, 10060, "expected stream does not match"}
	errTooLarge       = &apiError{400, 10054, "message size exceeds maximum allowed"}
	errSealed         = &apiError{400, 10109, "invalid operation on sealed stream"}
	errConsumerExists = &apiError{400, 10148, "consumer already exists"}
	errNotCreated     = &apiError{400, 10149, "consumer does not exist"}
	errConsumerName   = &apiError{400, 10017, "consumer name in subject does not match durable name in request"}
	errTooMany        = &apiError{400, 10026, "maximum consumers limit reached"}
)

func (k errorKind) with(format string, args ...any) *apiError {
	return &apiError{k.code, k.errCode, fmt.Sprintf(format, args...)}
}

func (k errorKind) unsupported(what string) *apiError {
	return k.with("%s: not supported by Weir", what)
}

// of converts any error to an apiError. The result is of kind k, unless the error has a kind of its own.
func (k errorKind) of(err error) *apiError {
	if own, ok := errors.AsType[*apiError](err); ok {
		return own
	}
	switch {
	case errors.Is(err, broker.ErrDenied), errors.Is(err, broker.ErrNoLogin):
		return denied.with("permissions violation: %v", err)
	case errors.Is(err, core.ErrNoStream):
		return errNoStream
	case errors.Is(err, core.ErrNoGroup):
		return errNoConsumer
	case errors.Is(err, core.ErrOverlap):
		return errOverlap
	case errors.Is(err, core.ErrSealed):
		return errSealed
	case errors.Is(err, core.ErrSubjectFull):
		return k.with("maximum messages per subject exceeded")
	}
	return k.with("%v", err)
}
