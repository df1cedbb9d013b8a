package upgrade

import (
	"log/slog"
	"sync"

	"github.com/weirmq/weir/broker"
)

// Streams upgrades connections that carry a byte stream in binary messages. Its
// fields are read at the first Accept.
type Streams struct {
	Origins Origins
	Logger  *slog.Logger
	// Adapter is the type's name, for messages.
	Adapter string
	// Subprotocols is as in Endpoint.
	Subprotocols []string

	once     sync.Once
	endpoint *Endpoint
}

// Accept reads one HTTP request, whose first bytes are in head, and upgrades it
// on any path. It returns nil if the request was answered in another way or did
// not come within Timeout. Otherwise conn is left without a read deadline.
func (s *Streams) Accept(conn *broker.Conn, head []byte) *Stream {
	s.once.Do(func() {
		hint := "this port speaks " + s.Adapter + ", directly or over WebSocket"
		s.endpoint = &Endpoint{
			Adapter:      s.Adapter,
			Origins:      s.Origins,
			Logger:       s.Logger.With("adapter", s.Adapter),
			Subprotocols: s.Subprotocols,
			Timeout:      Timeout,
			ReadBuffer:   1 << 10, // longer reads go past it
			NotHTTP:      hint,
			NotUpgrade:   hint + ": connect with a client for it, as to ws://HOST:PORT",
		}
	})
	source := &socket{Conn: conn}
	ws, _ := s.endpoint.Accept(conn, head, source)
	if ws == nil {
		return nil
	}
	return newStream(source, ws)
}
