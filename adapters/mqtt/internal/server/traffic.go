package server

import (
	"io"
	"sync/atomic"
)

// traffic counts what all connections have carried in one direction. Payload is the payloads' bytes.
type traffic struct{ packets, publishes, payload, bytes atomic.Int64 }

// tally is one goroutine's counts that have yet to be added to a traffic. Connections share a traffic, so they add
// to it once for each read or write, and not for each packet.
type tally struct{ packets, publishes, payload, bytes int64 }

func (t *tally) addPublish(payload []byte) {
	t.publishes++
	t.payload += int64(len(payload))
}

func (t *tally) moveTo(all *traffic) {
	all.packets.Add(t.packets)
	all.bytes.Add(t.bytes)
	if t.publishes > 0 {
		all.publishes.Add(t.publishes)
		all.payload.Add(t.payload)
	}
	*t = tally{}
}

// countedStream is a connection's transport. Each write counts the packets that have been encoded since the last.
type countedStream struct {
	io.ReadWriter
	conn *conn
}

func (s countedStream) Write(p []byte) (int, error) {
	sent := &s.conn.writer.sent
	sent.bytes += int64(len(p))
	sent.moveTo(&s.conn.server.state.sys.sent)
	return s.ReadWriter.Write(p)
}
