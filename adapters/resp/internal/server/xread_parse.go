package server

import (
	"math"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// readRequest is an XREAD or XREADGROUP. It refers to nothing in the
// connection's buffer, so it can be tried again later.
type readRequest struct {
	grouped         bool
	group, consumer string
	opts            core.ReadOptions
	blocks          bool
	timeout         int64 // 0: for ever
	sources         []source
}

// source is one stream of a read.
type source struct {
	stream string
	from   readFrom
	after  core.ID
}

type readFrom uint8

const (
	fromID   readFrom = iota
	fromNew           // >
	fromLast          // +
)

func (c *client) parseRead(args [][]byte, grouped bool) (r readRequest, err error) {
	r.grouped = grouped
	hasGroup := false
	for args = args[1:]; len(args) > 1 && !is(args[0], "STREAMS"); {
		word, used := args[0], 2
		switch {
		case is(word, "COUNT"):
			r.opts.Count, err = integer(args[1])
		case is(word, "BLOCK"):
			r.blocks = true
			r.timeout, err = parseTimeout(args[1], c.tx.Now())
		case is(word, "CLAIM"):
			r.opts.Claim = true
			if r.opts.MinIdle, err = integerOr(args[1], "ERR min-idle-time is not an integer or out of range"); r.opts.MinIdle < 0 {
				err = failure("ERR min-idle-time must be a positive integer")
			}
			err = r.onlyGrouped("CLAIM", err)
		case is(word, "GROUP") && len(args) > 2:
			hasGroup, r.group, r.consumer, used, err = true, c.str(args[1]), c.str(args[2]), 3, r.onlyGrouped("GROUP", nil)
		case is(word, "NOACK"):
			r.opts.NoAck, used, err = true, 1, r.onlyGrouped("NOACK", nil)
		default:
			err = errSyntax
		}
		if err != nil {
			return r, err
		}
		args = args[used:]
	}
	switch {
	case len(args) == 1 && is(args[0], "NOACK"):
		return r, r.onlyGrouped("NOACK", errSyntax)
	case len(args) < 2:
		return r, errSyntax
	case len(args)%2 == 0 && grouped:
		return r, failure("ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified.")
	case len(args)%2 == 0:
		return r, failure("ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified.")
	case grouped && !hasGroup:
		return r, failure("ERR Missing GROUP option for XREADGROUP")
	}
	r.sources = make([]source, len(args)/2)
	for i := range r.sources {
		if r.sources[i], err = c.parseSource(&r, c.str(args[1+i]), args[1+len(r.sources)+i]); err != nil {
			break
		}
	}
	return r, err
}

func (r *readRequest) onlyGrouped(option string, otherwise error) error {
	if r.grouped {
		return otherwise
	}
	return failf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option)
}

func parseTimeout(arg []byte, now int64) (int64, error) {
	timeout, err := integerOr(arg, "ERR timeout is not an integer or out of range")
	if timeout < 0 {
		return 0, failure("ERR timeout is negative")
	}
	if timeout > math.MaxInt64-now {
		return 0, failure("ERR timeout is out of range")
	}
	return timeout, err
}

func (c *client) parseSource(r *readRequest, stream string, id []byte) (s source, err error) {
	s.stream = stream
	if err := c.authorizeRead(r, stream); err != nil {
		return s, err
	} else if err := r.checkGroup(c.tx, stream); err != nil {
		return s, err
	} else if !r.grouped && c.typeOf(stream).IsValue() {
		return s, core.ErrWrongType
	}
	switch special := len(id) == 1 && (id[0] == '$' || id[0] == '+'); {
	case special && r.grouped:
		err = failf("ERR The %s ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by "+
			"specifying a proper ID, or use the > ID to get new messages. The %[1]s ID would just return an empty result set.", id)
	case string(id) == "$":
		info, _ := c.tx.Stream(stream) // a missing stream ends at 0-0
		s.after = info.LastID
	case special:
		s.from = fromLast
	case string(id) != ">":
		s.after, err = parseID(id, 0)
	case r.grouped:
		s.from = fromNew
	default:
		err = failure("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	}
	return s, err
}

// authorizeRead checks one stream's right before any stream is read, because a read of several cannot be undone.
func (c *client) authorizeRead(r *readRequest, stream string) error {
	right := broker.Read
	if r.grouped {
		right = broker.Consume
	}
	if r.blocks {
		return c.tx.Require(right, stream)
	}
	return c.tx.May(right, stream)
}

func (r *readRequest) checkGroup(tx *broker.Tx, stream string) error {
	if !r.grouped {
		return nil
	}
	err := tx.CheckGroup(stream, r.group)
	if missing(err) {
		return failf("NOGROUP No such key '%s' or consumer group '%s' in XREADGROUP with GROUP option", stream, r.group)
	}
	return err
}
