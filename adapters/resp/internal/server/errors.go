package server

import (
	"errors"
	"fmt"
	"strings"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// failure is an error whose text is the whole reply.
type failure = protocol.Error

var failf = protocol.Errorf

const (
	errSyntax    = failure("ERR syntax error")
	errInteger   = failure("ERR value is not an integer or out of range")
	errNoSuchKey = failure("ERR no such key")
)

// errorText returns the reply for an error, with the code that Redis would give it.
func errorText(err error) string {
	switch {
	case errors.As(err, new(failure)):
		return err.Error()
	case errors.Is(err, core.ErrWrongType):
		return "WRONGTYPE Operation against a key holding the wrong kind of value"
	case errors.Is(err, core.ErrValuesFull):
		return "OOM command not allowed: " + err.Error()
	case errors.Is(err, broker.ErrNoLogin):
		return "NOAUTH Authentication required."
	case errors.Is(err, broker.ErrDenied):
		return "NOPERM " + err.Error()
	}
	return "ERR " + err.Error()
}

// fail counts an error and writes it to out.
func (s *server) fail(out *reply, err error) {
	text := errorText(err)
	code, _, _ := strings.Cut(text, " ")
	if raised, ok := errors.AsType[scriptError](err); !ok {
		s.stats.Load().errors.add(code, 1)
	} else if !raised.counted {
		s.stats.Load().errors.add("ERR", 1)
	}
	out.Error(text)
}

func wrongArity(name string) error {
	return failf("ERR wrong number of arguments for '%s' command", name)
}

func subcommandSyntax(args [][]byte) error {
	return failf("ERR unknown subcommand or wrong number of arguments for '%.128s'. Try %s HELP.", args[1], strings.ToUpper(string(args[0])))
}

func unknownCommand(args [][]byte) error {
	text := fmt.Sprintf("ERR unknown command '%.128s'", args[0])
	if why := notServed(args[0]); why != "" {
		return failure(text + ": " + why)
	}
	var quoted []byte
	for _, arg := range args[1:] {
		if len(quoted) < 128 {
			quoted = fmt.Appendf(quoted, "'%s' ", arg[:min(len(arg), 128-len(quoted))])
		}
	}
	if len(args) > 1 {
		text += ", with args beginning with: " + string(quoted)
	}
	return failure(text)
}

// noKey reports whether err says that a stream's name holds nothing at all.
func noKey(err error) bool {
	return errors.Is(err, core.ErrNoStream) && !errors.Is(err, core.ErrWrongType)
}

// missing reports whether err says that a key or group is not there.
func missing(err error) bool { return err != nil && (noKey(err) || errors.Is(err, core.ErrNoGroup)) }

// unlessMissing drops the error for a missing stream or group. It is for commands that treat those as empty.
func unlessMissing(err error) error {
	if missing(err) {
		return nil
	}
	return err
}

// orNoSuchKey gives the error for a missing stream Redis's text.
func orNoSuchKey(err error) error {
	if noKey(err) {
		return errNoSuchKey
	}
	return err
}

func noGroup(stream, group string) error {
	return failf("NOGROUP No such consumer group '%s' for key name '%s'", group, stream)
}
