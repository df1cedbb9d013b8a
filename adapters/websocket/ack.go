package websocket

import (
	"strconv"

	"github.com/weirmq/weir/broker"
)

func (r *request) parseAck(ids value) *problem {
	if !ids.isArray() {
		return badRequest(`"ids" must be an array such as ["1700000000000-0"]`)
	}
	for item := range ids.items() {
		if len(r.ids) == maxAckIDs {
			return refuse(codeTooLarge, "one ack may have %d IDs", maxAckIDs)
		}
		id, p := item.id("ids")
		if p != nil {
			return p
		}
		r.ids = append(r.ids, id)
	}
	return nil
}

func (r *request) ack(tx *broker.Tx) (frame, error) {
	count, err := tx.Ack(r.stream, r.group, r.ids)
	return ackedFrame{r.ref, count}, err
}

type ackedFrame struct {
	ref   ref
	count int
}

func (f ackedFrame) size() int { return frameOverhead + len(f.ref) }

func (f ackedFrame) appendTo(dst []byte) []byte {
	dst = append(appendOK(dst, f.ref), `,"count":`...)
	return append(strconv.AppendInt(dst, int64(f.count), 10), '}')
}
