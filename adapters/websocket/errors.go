package websocket

import (
	"errors"
	"fmt"

	"github.com/weirmq/weir/adapters/internal/upgrade"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// The codes of error frames.
const (
	codeBadJSON        = "bad_json"
	codeUnknownOp      = "unknown_op"
	codeBadRequest     = "bad_request"
	codeTooLarge       = "too_large"
	codeNoStream       = "no_stream"
	codeNoGroup        = "no_group"
	codeNoConsumer     = "no_consumer"
	codeWrongType      = "wrong_type"
	codeTakenOver      = "taken_over"
	codeIDTooSmall     = "id_too_small"
	codeIDsExhausted   = "ids_exhausted"
	codeRefInUse       = "ref_in_use"
	codeNoSubscription = "no_subscription"
	codeFull           = "full"
	codeNoAuth         = "no_auth"
	codeBadLogin       = "bad_login"
	codeNoPerm         = "no_perm"
	codeInternal       = "internal"
)

// problem is an error in the form that a client gets.
type problem struct{ code, message string }

func (p *problem) Error() string { return p.message }

func refuse(code, format string, args ...any) *problem {
	return &problem{code, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) *problem { return refuse(codeBadRequest, format, args...) }

// explain turns an error of the broker's into a problem that names the request's stream, group or consumer.
func (r *request) explain(err error) *problem {
	var p *problem
	switch {
	case errors.As(err, &p):
		return p
	case errors.Is(err, broker.ErrNoLogin):
		return refuse(codeNoAuth, `log in first, with {"op":"auth","ref":0,"user":"...","password":"..."}`)
	case errors.Is(err, broker.ErrBadLogin), errors.Is(err, broker.ErrLoginsBusy):
		return &problem{codeBadLogin, err.Error()}
	case errors.Is(err, broker.ErrDenied):
		return &problem{codeNoPerm, err.Error()}
	case errors.Is(err, core.ErrWrongType):
		return &problem{codeWrongType, err.Error()}
	case errors.Is(err, core.ErrNoStream):
		return refuse(codeNoStream, "there is no stream %s", quote(r.stream))
	case errors.Is(err, core.ErrNoGroup):
		return refuse(codeNoGroup, "stream %s has no group %s", quote(r.stream), quote(r.group))
	case errors.Is(err, core.ErrNoConsumer):
		return refuse(codeNoConsumer, "group %s has no consumer %s", quote(r.group), quote(r.consumer))
	case errors.Is(err, broker.ErrTakenOver):
		return refuse(codeTakenOver, "another subscription has joined group %s as consumer %s", quote(r.group), quote(r.consumer))
	case errors.Is(err, core.ErrIDTooSmall):
		return refuse(codeIDTooSmall, "ID %s is not above the last ID of stream %s", r.id, quote(r.stream))
	case errors.Is(err, core.ErrIDsExhausted):
		return refuse(codeIDsExhausted, "stream %s has too few IDs left", quote(r.stream))
	case errors.Is(err, core.ErrTooLarge):
		return &problem{codeTooLarge, err.Error()}
	case errors.Is(err, core.ErrInvalid):
		return &problem{codeBadRequest, err.Error()}
	case errors.Is(err, core.ErrFull):
		return &problem{codeFull, err.Error()}
	}
	return &problem{codeInternal, err.Error()}
}

// unlessNoStream is for ops that take a missing stream as an empty one.
func unlessNoStream(err error) error {
	if errors.Is(err, core.ErrNoStream) && !errors.Is(err, core.ErrWrongType) {
		return nil
	}
	return err
}

func quote[T string | value](text T) string { return upgrade.Quote(text) }
