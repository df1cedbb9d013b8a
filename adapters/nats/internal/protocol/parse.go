package protocol

import (
	"bytes"
	"math"

	"github.com/weirmq/weir/internal/slab"
)

// Parser decodes one client's operations. The zero value is ready. The subjects of
// its publishes are cut from shared chunks, so clone a subject that is kept for long.
type Parser struct{ subjects, replies slab.Strings }

// Parse decodes the operation at the front of buf and returns its size. If it is
// incomplete the size is 0, and need is the whole size if that is known yet. An
// over-long line, or a size above maxPayload (header included), is refused without
// waiting for the rest. Any error is an *Error.
func (p *Parser) Parse(buf []byte, maxPayload int) (op Op, size, need int, err error) {
	v, err := findVerb(buf)
	if v == nil {
		return Op{}, 0, 0, err
	}
	line, size, err := firstLine(buf, v.maxLine)
	if size == 0 {
		return Op{}, 0, 0, err
	}
	rest := line[len(v.name):]
	switch v.kind {
	case Ping, Pong:
		return Op{Kind: v.kind}, size, 0, nil
	case Connect:
		json := bytes.Trim(rest, " \t")
		return Op{Kind: Connect, Payload: json[:len(json):len(json)]}, size, 0, nil
	}
	if len(rest) == 0 || !blank(rest[0]) {
		return Op{}, 0, 0, errUnknown
	}
	var room [4][]byte
	args := split(rest, &room)
	switch {
	case v.kind == Pub:
		return p.parsePub(buf, size, args, v.sizes, maxPayload)
	case v.kind == Sub && len(args) == 2:
		op = Op{Kind: Sub, Subject: string(args[0]), SID: string(args[1])}
	case v.kind == Sub && len(args) == 3:
		op = Op{Kind: Sub, Subject: string(args[0]), Queue: string(args[1]), SID: string(args[2])}
	case v.kind == Unsub && len(args) == 1:
		op = Op{Kind: Unsub, SID: string(args[0])}
	case v.kind == Unsub && len(args) == 2:
		// As in nats-server, a maximum that is not a number means no limit.
		op = Op{Kind: Unsub, SID: string(args[0]), Max: max(number(args[1]), 0)}
	default:
		return Op{}, 0, 0, errArguments
	}
	return op, size, 0, nil
}

// parsePub decodes a PUB or HPUB whose body begins at start and whose last
// arguments are sizes.
func (p *Parser) parsePub(buf []byte, start int, args [][]byte, sizes, maxPayload int) (op Op, size, need int, err error) {
	subjects := len(args) - sizes
	if subjects != 1 && subjects != 2 {
		return Op{}, 0, 0, errArguments
	}
	header, total := int64(0), number(args[len(args)-1])
	if sizes == 2 {
		header = number(args[subjects])
	}
	if header < 0 || header > total {
		return Op{}, 0, 0, errArguments
	}
	if total > int64(min(maxPayload, math.MaxInt-start-2)) {
		return Op{}, 0, 0, errMaxPayload
	}
	middle, end := start+int(header), start+int(total)
	if len(buf) > end && buf[end] != '\r' || len(buf) > end+1 && buf[end+1] != '\n' {
		return Op{}, 0, 0, errUnknown
	}
	if len(buf) < end+2 {
		return Op{}, 0, end + 2, nil
	}
	op = Op{Kind: Pub, Subject: p.subjects.Of(args[0]), Payload: buf[middle:end:end]}
	if subjects == 2 {
		op.Reply = p.replies.Of(args[1])
	}
	if header > 0 {
		op.Header = buf[start:middle:middle]
	}
	return op, end + 2, 0, nil
}
