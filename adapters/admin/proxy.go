package admin

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	"github.com/weirmq/weir/broker"
)

var (
	errLeaderLost = refuse(http.StatusBadGateway, codeLeaderLost, "the leader was lost before it answered; a change may or may not have been made")

	// unlogged discards errors about truncated answers, which the client can see for itself.
	unlogged = log.New(io.Discard, "", 0)
)

// transportToLeader returns the transport for one client's requests. The leader sees that client's address and
// certificate on the connection, so no other client may share it.
func transportToLeader(c *broker.Conn) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			tunnel, err := c.ToLeader(ctx)
			if err != nil {
				return nil, refuse(http.StatusServiceUnavailable, codeUnavailable, "this node cannot pass requests on to the leader: %v", err)
			}
			return tunnel, nil
		},
		DisableCompression: true, ExpectContinueTimeout: time.Second,
		IdleConnTimeout: idleTime / 2, // so that the leader never closes one just as it is reused
	}
}

// proxy sends the request to the leader and relays the answer, or returns a *problem. After the status 503 the
// request's body is still unread, so it may be tried again.
func (r *request) proxy(rt *route) (failure error) {
	// A change gets its answer even if this node starts to stop, which ends the request's context.
	grace := finishTime
	if rt.method == http.MethodGet || slices.Contains(rt.keys, "wait") {
		grace = 0
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(r.http.Context()))
	defer cancel()
	defer context.AfterFunc(r.http.Context(), func() { time.AfterFunc(grace, cancel) })()

	(&httputil.ReverseProxy{
		Transport: r.toLeader, ErrorLog: unlogged,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = &url.URL{Scheme: "http", Host: "localhost", Opaque: r.path(), RawQuery: p.In.URL.RawQuery}
		},
		ModifyResponse: func(*http.Response) error {
			clear(r.w.Header()) // the leader has set the same
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			failure = errLeaderLost
			if errors.As(err, new(*problem)) {
				failure = err
			}
		},
	}).ServeHTTP(r.w, r.http.WithContext(ctx))
	return failure
}
