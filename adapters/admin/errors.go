package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
	"github.com/weirmq/weir/internal/replica"
)

// The codes of errors.
const (
	codeBadJSON      = "bad_json"
	codeUnknownOp    = "unknown_op"
	codeBadRequest   = "bad_request"
	codeTooLarge     = "too_large"
	codeNoStream     = "no_stream"
	codeNoGroup      = "no_group"
	codeNoConsumer   = "no_consumer"
	codeWrongType    = "wrong_type"
	codeOverlap      = "subjects_overlap"
	codeIDTooSmall   = "id_too_small"
	codeIDsExhausted = "ids_exhausted"
	codeFull         = "full"
	codeInternal     = "internal"
	codeNoAuth       = "no_auth"
	codeBadLogin     = "bad_login"
	codeLoginsBusy   = "logins_busy"
	codeNoPerm       = "no_perm"
	codeBadHost      = "bad_host"
	codeBadOrigin    = "bad_origin"
	codeUnavailable  = "unavailable"
	codeNoCluster    = "no_cluster"
	codeRefused      = "cluster_refused"
	codeLeaderLost   = "leader_lost"
)

// problem is an error in the form that a client gets.
type problem struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (p *problem) Error() string { return p.Message }

func refuse(status int, code, format string, args ...any) *problem {
	return &problem{status, code, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return refuse(http.StatusBadRequest, codeBadRequest, format, args...)
}

func tooLarge(format string, args ...any) error {
	return refuse(http.StatusRequestEntityTooLarge, codeTooLarge, format, args...)
}

func unavailable(p phase) *problem {
	return refuse(http.StatusServiceUnavailable, codeUnavailable, "the broker is %s", p)
}

// kinds are the errors that a client gets with their own text.
var kinds = []struct {
	err    error
	status int
	code   string
}{
	{broker.ErrNoLogin, http.StatusUnauthorized, codeNoAuth},
	{broker.ErrBadLogin, http.StatusUnauthorized, codeBadLogin},
	{broker.ErrLoginsBusy, http.StatusTooManyRequests, codeLoginsBusy},
	{broker.ErrDenied, http.StatusForbidden, codeNoPerm},
	{core.ErrOverlap, http.StatusConflict, codeOverlap},
	{core.ErrIDTooSmall, http.StatusConflict, codeIDTooSmall},
	{core.ErrIDsExhausted, http.StatusConflict, codeIDsExhausted},
	{core.ErrTooLarge, http.StatusRequestEntityTooLarge, codeTooLarge},
	{core.ErrInvalid, http.StatusBadRequest, codeBadRequest},
	{core.ErrFull, http.StatusInsufficientStorage, codeFull},
	{replica.ErrRefused, http.StatusConflict, codeRefused},
	{replica.ErrNotLeader, http.StatusServiceUnavailable, codeUnavailable},
}

// explain turns an error of the broker's into a problem that names the request's stream or group.
func (r *request) explain(err error) *problem {
	var p *problem
	switch {
	case errors.As(err, &p):
		return &problem{p.status, p.Code, err.Error()}
	case errors.Is(err, core.ErrWrongType):
		return &problem{http.StatusConflict, codeWrongType, err.Error()}
	case errors.Is(err, core.ErrNoStream):
		return refuse(http.StatusNotFound, codeNoStream, "there is no stream %.200q", r.stream)
	case errors.Is(err, core.ErrNoGroup):
		return refuse(http.StatusNotFound, codeNoGroup, "stream %.200q has no group %.200q", r.stream, r.group)
	case errors.Is(err, replica.ErrDeposed):
		return errLeaderLost
	case errors.Is(err, broker.ErrClosed), errors.Is(err, context.Canceled):
		return unavailable(stopping)
	}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			return &problem{kind.status, kind.code, err.Error()}
		}
	}
	return &problem{http.StatusInternalServerError, codeInternal, err.Error()}
}

func (p *problem) send(w http.ResponseWriter) {
	if p.status == http.StatusTooManyRequests || p.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	send(w, p.status, object{"error": p})
}
