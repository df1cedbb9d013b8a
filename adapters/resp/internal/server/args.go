package server

import (
	"bytes"
	"math"

	"github.com/weirmq/weir/adapters/internal/resp/protocol"
	"github.com/weirmq/weir/core"
)

const errID = failure("ERR Invalid stream ID specified as stream command argument")

// is reports whether arg equals word, ignoring case. word must be in upper case.
func is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, b := range arg {
		if upper(b) != word[i] {
			return false
		}
	}
	return true
}

func upper(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - 'a' + 'A'
	}
	return b
}

func integer(arg []byte) (int64, error) { return integerOr(arg, errInteger) }

func integerOr(arg []byte, invalid failure) (int64, error) {
	if n, ok := protocol.ParseInt(arg); ok {
		return n, nil
	}
	return 0, invalid
}

// atLeast reads an integer. It returns invalid if arg is no integer or is below least.
func atLeast(arg []byte, least int64, invalid failure) (int64, error) {
	if n, ok := protocol.ParseInt(arg); ok && n >= least {
		return n, nil
	}
	return 0, invalid
}

// unsigned reads half an ID. Like Redis it allows leading spaces, zeros and a plus.
func unsigned(text []byte) (n uint64, ok bool) {
	if len(text) > 0 && text[0] < '0' {
		text = bytes.TrimLeft(text, " \t\n\v\f\r")
		if rest, negative := bytes.CutPrefix(text, []byte("-")); negative {
			return 0, len(rest) > 0 && len(bytes.TrimLeft(rest, "0")) == 0
		}
		text = bytes.TrimPrefix(text, []byte("+"))
	}
	for i, b := range text {
		digit := uint64(b - '0')
		if digit > 9 || i >= 19 && n > (math.MaxUint64-digit)/10 { // 19 digits always fit
			return 0, false
		}
		n = n*10 + digit
	}
	return n, len(text) > 0
}

// parseID reads "ms-seq". It also reads "ms", and then uses missingSeq.
func parseID(arg []byte, missingSeq uint64) (core.ID, error) {
	id, ms, seqOK := core.ID{Seq: missingSeq}, arg, true
	var msOK bool
	if dash := bytes.IndexByte(arg, '-'); dash >= 0 {
		ms = arg[:dash]
		id.Seq, seqOK = unsigned(arg[dash+1:])
	}
	if id.Ms, msOK = unsigned(ms); !msOK || !seqOK || len(arg) > 127 {
		return core.ID{}, errID
	}
	return id, nil
}

// parseEdge is parseID that also takes - and + for the least and greatest ID.
func parseEdge(arg []byte, missingSeq uint64) (core.ID, error) {
	switch string(arg) {
	case "-":
		return core.ID{}, nil
	case "+":
		return core.MaxID(), nil
	}
	return parseID(arg, missingSeq)
}

// parseStart reads the lower end of a range. A leading ( makes it exclusive.
func parseStart(arg []byte) (core.ID, error) {
	return parseBound(arg, 0, core.ID.Next, "ERR invalid start ID for the interval")
}

func parseBound(arg []byte, missingSeq uint64, inward func(core.ID) (core.ID, bool), invalid failure) (core.ID, error) {
	if len(arg) < 2 || arg[0] != '(' {
		return parseEdge(arg, missingSeq)
	}
	id, err := parseID(arg[1:], missingSeq)
	if err != nil {
		return id, err
	}
	if id, ok := inward(id); ok {
		return id, nil
	}
	return id, invalid
}

func parseRange(from, to []byte) (start, end core.ID, err error) {
	if start, err = parseStart(from); err == nil {
		end, err = parseBound(to, math.MaxUint64, core.ID.Previous, "ERR invalid end ID for the interval")
	}
	return start, end, err
}

// parseIDs reads a list of IDs, which is valid until the next call. After an error it returns the IDs before the
// bad one.
func (c *client) parseIDs(args [][]byte) ([]core.ID, error) {
	c.ids = c.ids[:0]
	if cap(c.ids) > 4096 {
		c.ids = nil
	}
	for _, arg := range args {
		id, err := parseID(arg, 0)
		if err != nil {
			return c.ids, err
		}
		c.ids = append(c.ids, id)
	}
	return c.ids, nil
}

// parseRefs reads KEEPREF, DELREF or ACKED.
func parseRefs(arg []byte) (core.Refs, bool) {
	switch {
	case is(arg, "DELREF"):
		return core.DeleteRefs, true
	case is(arg, "ACKED"):
		return core.OnlyAcked, true
	}
	return core.KeepRefs, is(arg, "KEEPREF")
}

// groupOf returns the stream and group in arguments 1 and 2, which must exist.
func (c *client) groupOf(args [][]byte) (stream, group string, _ error) {
	stream, group = c.str(args[1]), c.str(args[2])
	err := c.tx.CheckGroup(stream, group)
	if missing(err) {
		err = failf("NOGROUP No such key '%s' or consumer group '%s'", stream, group)
	}
	return stream, group, err
}
