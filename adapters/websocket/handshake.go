package websocket

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	gorilla "github.com/gorilla/websocket"

	"github.com/weirmq/weir/broker"
)

const (
	path = "/ws"
	// warnSeconds is the least time between two warnings about origins.
	warnSeconds = 10
)

// upgrader leaves compression off, so that a frame's length is what it costs. It
// has no buffer sizes, so that it keeps the buffers that Hijack gives it.
var upgrader = gorilla.Upgrader{
	CheckOrigin: func(*http.Request) bool { return true }, // route has checked it
	Error: func(w http.ResponseWriter, _ *http.Request, status int, reason error) {
		w.Header().Set("Sec-WebSocket-Version", "13")
		http.Error(w, reason.Error(), status)
	},
}

// handshake reads one HTTP request and upgrades the connection. It returns nil
// if the request was answered in another way or never came.
func (a *adapter) handshake(conn *broker.Conn) *link {
	_ = conn.SetReadDeadline(time.Now().Add(a.timeouts.handshake)) // a closed socket fails the read too
	head := &headReader{conn: conn, left: maxHeaderBytes}
	in := bufio.NewReader(head)
	r, err := http.ReadRequest(in)

	w := newResponse()
	switch {
	case errors.Is(head.err, errHeadTooLarge):
		http.Error(w, fmt.Sprintf("the request's headers may have %d bytes", maxHeaderBytes), http.StatusRequestHeaderFieldsTooLarge)
	case errors.Is(head.err, os.ErrDeadlineExceeded):
		http.Error(w, "the request must arrive within "+a.timeouts.handshake.String(), http.StatusRequestTimeout)
	case head.err != nil:
		return nil
	case err != nil:
		http.Error(w, "this port speaks WebSocket over plain HTTP, at "+path, http.StatusBadRequest)
	case !a.route(w, r):
	case in.Buffered() > 0:
		http.Error(w, "wait for the handshake's answer before sending frames", http.StatusBadRequest)
	default:
		if l, err := upgrade(w, r, &socket{Conn: conn, timeouts: a.timeouts}, in); err == nil {
			return l
		}
	}
	if w.status != 0 {
		_, _ = conn.Write(w.encode(r)) // the connection ends either way
		conn.Linger()
	}
	return nil
}

// route reports whether a request may be upgraded, and otherwise answers it.
func (a *adapter) route(w http.ResponseWriter, r *http.Request) bool {
	switch {
	case r.URL.Path == modulePath:
		serveModule(w, r)
	case r.URL.Path != path:
		http.Error(w, "not found: the WebSocket endpoint is "+path+", and its JavaScript client is "+modulePath, http.StatusNotFound)
	case r.Method != http.MethodGet:
		w.Header().Set("Allow", http.MethodGet)
		http.Error(w, "a WebSocket handshake is a GET", http.StatusMethodNotAllowed)
	case !a.origins.admits(r):
		origin := r.Header.Get("Origin")
		a.warnOfOrigin(origin)
		http.Error(w, fmt.Sprintf("pages from %s are not admitted: list that origin under the websocket adapter's "+
			"`origins` in broker.yaml", quote(origin)), http.StatusForbidden)
	case !gorilla.IsWebSocketUpgrade(r):
		w.Header().Set("Upgrade", "websocket")
		http.Error(w, `this is a WebSocket endpoint: connect with a WebSocket client, as in new WebSocket("ws://HOST:PORT`+
			path+`")`, http.StatusUpgradeRequired)
	default:
		return true
	}
	return false
}

// warnOfOrigin logs a refusal, because a browser does not show its page the reason.
func (a *adapter) warnOfOrigin(origin string) {
	if now, last := time.Now().Unix(), a.warnedAt.Load(); now-last >= warnSeconds && a.warnedAt.CompareAndSwap(last, now) {
		a.b.Logger().Warn("refused a page whose origin is not listed under `origins`",
			"listen", a.listener.Addr().String(), "origin", quote(origin))
	}
}

var errHeadTooLarge = errors.New("the request's head is too large")

// headReader bounds an HTTP request's head. It keeps the error that cut the head
// short, which the HTTP parser may report as bad syntax.
type headReader struct {
	conn io.Reader
	left int
	err  error
}

func (h *headReader) Read(p []byte) (n int, _ error) {
	if h.err == nil && h.left == 0 {
		h.err = errHeadTooLarge
	}
	if h.err == nil {
		n, h.err = h.conn.Read(p[:min(len(p), h.left)])
		h.left -= n
	}
	return n, h.err
}
