package websocket

import (
	"bytes"
	"strconv"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

func (r *request) parseAck(args *arguments) *problem { return r.parseIDs(args, "ids") }

func (r *request) parseIDs(args *arguments, key string) *problem {
	ids := args.get(key)
	if !ids.isArray() {
		return badRequest(`%q must be an array such as ["1700000000000-0"]`, key)
	}
	r.ids = make([]core.ID, 0, min(bytes.Count(ids, []byte{','})+1, maxAckIDs))
	for item := range ids.items() {
		if len(r.ids) == maxAckIDs {
			return refuse(codeTooLarge, "one %s may have %d IDs", args.op.name, maxAckIDs)
		}
		id, p := item.id(key)
		if p != nil {
			return p
		}
		r.ids = append(r.ids, id)
	}
	return nil
}

func (r *request) ack(tx *broker.Tx) (frame, error) {
	count, err := tx.Ack(r.stream, r.group, r.ids)
	return countFrame{r.ref, count}, err
}

type countFrame struct {
	ref   ref
	count int
}

func (f countFrame) size() int { return frameOverhead + len(f.ref) }

func (f countFrame) appendTo(dst []byte, _ spill) []byte {
	dst = append(appendOK(dst, f.ref), `,"count":`...)
	return append(strconv.AppendInt(dst, int64(f.count), 10), '}')
}
