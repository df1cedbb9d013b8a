package upgrade

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
)

// response is the http.ResponseWriter of a connection's only request. It either
// collects an answer, or hands the connection over to the upgrader.
type response struct {
	header http.Header
	status int // 0 unless there is an answer to send
	body   bytes.Buffer

	conn    net.Conn
	buffers *bufio.ReadWriter
}

func newResponse() *response { return &response{header: http.Header{}} }

func (w *response) Header() http.Header         { return w.header }
func (w *response) WriteHeader(status int)      { w.status = status }
func (w *response) Write(p []byte) (int, error) { return w.body.Write(p) }

func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) { return w.conn, w.buffers, nil }

// encode returns the answer as it is sent, without its body for a HEAD.
// The request may be nil.
func (w *response) encode(request *http.Request) []byte {
	var out bytes.Buffer
	_ = (&http.Response{ // memory to memory cannot fail
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: w.status, Header: w.header, Close: true, Request: request,
		ContentLength: int64(w.body.Len()), Body: io.NopCloser(&w.body),
	}).Write(&out)
	return out.Bytes()
}

// Unavailable is the HTTP 503 for a client that is turned away at max_connections.
func Unavailable() []byte { return unavailable("the broker has reached max_connections") }

// NoLeader is the HTTP 503 of a cluster node that has no leader to pass a client to.
func NoLeader() []byte { return unavailable("this node knows of no leader") }

func unavailable(why string) []byte {
	w := newResponse()
	w.header.Set("Retry-After", "1")
	http.Error(w, why+"; try again later", http.StatusServiceUnavailable)
	return w.encode(nil)
}
