// Package upgrade turns a client's connection into a WebSocket. An Endpoint does the handshake. Streams builds on it,
// for protocols that are a stream of bytes. The package may import broker and config.
package upgrade

import (
	"bufio"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
)

const (
	// Timeout is the time that adapters allow for the whole HTTP request.
	Timeout = 10 * time.Second
	// warnSeconds is the least time between two warnings about origins.
	warnSeconds = 10
)

// upgrader leaves compression off, so that a frame's length bounds its memory. It sets no buffer sizes, so that it
// uses the buffers that Hijack gives it.
var upgrader = gorilla.Upgrader{
	CheckOrigin: func(*http.Request) bool { return true }, // admit has checked it
	Error: func(w http.ResponseWriter, _ *http.Request, status int, reason error) {
		w.Header().Set("Sec-WebSocket-Version", "13")
		http.Error(w, reason.Error(), status)
	},
}

// Endpoint does the handshakes of one listener, any number at a time.
type Endpoint struct {
	// Adapter is the type's name, for messages.
	Adapter string
	Origins Origins
	Logger  *slog.Logger
	// If Subprotocols is not empty, a client must offer one of them. The earliest in this list is chosen.
	Subprotocols []string
	// Timeout is for the whole HTTP request.
	Timeout time.Duration
	// ReadBuffer is the size of an upgraded connection's buffer, above 256 bytes.
	ReadBuffer int
	// Route, if set, sees a request first. It returns false if it has answered it.
	Route func(http.ResponseWriter, *http.Request) bool
	// NotHTTP and NotUpgrade are the answers to another protocol and to a plain GET.
	NotHTTP, NotUpgrade string

	warnedAt atomic.Int64 // when a refused origin was last logged, in Unix seconds
}

// Accept reads one HTTP request, from head and then from conn, and upgrades the connection. It leaves no deadline set.
// socket is the caller's wrapper of conn. The WebSocket writes to socket, and reads from it through the returned
// buffer. Both results are nil if the request was answered in another way or never came.
func (e *Endpoint) Accept(conn *broker.Conn, head []byte, socket net.Conn) (*gorilla.Conn, *bufio.Reader) {
	_ = conn.SetReadDeadline(time.Now().Add(e.Timeout)) // a closed socket fails the read too
	source := &headReader{early: head, conn: conn, left: MaxHeadBytes}
	in := bufio.NewReaderSize(source, e.ReadBuffer)
	r, err := http.ReadRequest(in)

	w := newResponse()
	switch {
	case errors.Is(source.err, errHeadTooLarge):
		http.Error(w, fmt.Sprintf("the request's headers may have %d bytes", MaxHeadBytes), http.StatusRequestHeaderFieldsTooLarge)
	case errors.Is(source.err, os.ErrDeadlineExceeded):
		http.Error(w, "the request must arrive within "+e.Timeout.String(), http.StatusRequestTimeout)
	case source.err != nil:
		return nil, nil
	case err != nil:
		http.Error(w, e.NotHTTP, http.StatusBadRequest)
	case !e.admit(w, r):
	case in.Buffered() > 0 || len(source.early) > 0:
		http.Error(w, "wait for the handshake's answer before sending frames", http.StatusBadRequest)
	default:
		in.Reset(socket)
		w.conn, w.buffers = socket, bufio.NewReadWriter(in, bufio.NewWriterSize(socket, 512))
		if ws, err := upgrader.Upgrade(w, r, http.Header{protocolHeader: {e.subprotocol(r)}}); err == nil {
			return ws, in
		}
	}
	if w.status != 0 {
		_, _ = conn.Write(w.encode(r)) // the connection ends either way
		conn.Linger()
	}
	return nil, nil
}

// admit reports whether a request may be upgraded, and otherwise answers it.
func (e *Endpoint) admit(w http.ResponseWriter, r *http.Request) bool {
	switch {
	case e.Route != nil && !e.Route(w, r):
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "a WebSocket handshake is a GET", http.StatusMethodNotAllowed)
	case !e.Origins.Admits(r):
		origin := Quote(r.Header.Get("Origin"))
		e.warnOfOrigin(origin)
		http.Error(w, fmt.Sprintf("pages from %s are not admitted: list that origin under the %s adapter's "+
			"`origins` in broker.yaml", origin, e.Adapter), http.StatusForbidden)
	case !gorilla.IsWebSocketUpgrade(r):
		w.Header().Set("Upgrade", "websocket")
		http.Error(w, e.NotUpgrade, http.StatusUpgradeRequired)
	case len(e.Subprotocols) > 0 && e.subprotocol(r) == "":
		http.Error(w, "offer the subprotocol "+strings.Join(e.Subprotocols, " or ")+" in Sec-WebSocket-Protocol", http.StatusBadRequest)
	default:
		return true
	}
	return false
}

// protocolHeader is spelled as http.Header's keys are.
const protocolHeader = "Sec-Websocket-Protocol"

// subprotocol returns the subprotocol to use, or "". The library would look only at the first header line of an offer.
func (e *Endpoint) subprotocol(r *http.Request) string {
	offers := strings.Join(r.Header[protocolHeader], ",")
	for _, name := range e.Subprotocols {
		for offer := range strings.SplitSeq(offers, ",") {
			if strings.TrimSpace(offer) == name {
				return name
			}
		}
	}
	return ""
}

// warnOfOrigin logs a refusal, because a browser does not show its page the reason.
func (e *Endpoint) warnOfOrigin(origin string) {
	if now, last := time.Now().Unix(), e.warnedAt.Load(); now-last >= warnSeconds && e.warnedAt.CompareAndSwap(last, now) {
		e.Logger.Warn("refused a page whose origin is not listed under `origins`", "origin", origin)
	}
}
