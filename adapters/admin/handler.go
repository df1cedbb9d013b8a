package admin

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/core"
)

// connection is the http.Handler for one client.
type connection struct {
	*server
	conn     *broker.Conn
	toLeader *http.Transport
}

// request is one call of a route.
type request struct {
	*connection
	arguments
	w    http.ResponseWriter
	http *http.Request
	// service is nil while the data cannot be used. A route that is onLeader always has one.
	service *service
	// b acts for user. Without a service, it has no access to the data.
	b    *broker.Broker
	user *broker.User
	// ctx ends when the client leaves or the broker starts to stop.
	ctx           context.Context
	matched       *route
	stream, group string
	// session is nil unless a cookie has logged the client in. expiry then ends the request together with it.
	session *broker.Session
	expiry  *time.Timer
}

func (c *connection) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	r := &request{connection: c, b: c.node.For(c.conn), w: w, http: hr, ctx: hr.Context()}
	defer r.leaveSession()
	setSecurityHeaders(w.Header())
	if r.b.NeedsLogin() {
		w.Header().Set("Connection", "close") // only a client that logs in may keep its connection
	}
	if answer, err := r.handle(); err != nil {
		p := r.explain(err)
		if p.status == http.StatusUnauthorized && hr.Header.Get(consoleHeader) == "" { // the console has a login page
			w.Header().Set("WWW-Authenticate", `Basic realm="Weir", charset="UTF-8"`)
		}
		if r.path() == jszPath {
			http.Error(w, p.Message, p.status) // KEDA ignores the status, and would take any JSON for a report
			return
		}
		p.send(w)
	} else if answer != nil {
		send(w, http.StatusOK, answer)
	}
}

func (r *request) handle() (answer any, _ error) {
	if err := r.guard.check(r.http, r.conn, r.b.NeedsLogin()); err != nil {
		return nil, err
	} else if r.guard.allowCORS(r.w.Header(), r.http) {
		r.w.WriteHeader(http.StatusNoContent)
		return nil, nil
	}
	route, err := r.route()
	if r.matched = route; err != nil {
		return nil, err
	} else if route.needs == nil {
		return route.run(r)
	} else if err := r.guard.checkSite(r.http); err != nil {
		return nil, err
	}

	if answered, err := r.forward(route); answered || err != nil {
		return nil, err
	}
	svc := r.current.Load()
	if p := svc.acquire(); p == ready {
		r.service, r.b = svc, svc.b.For(r.conn)
		defer svc.release()
		defer r.watchStop()()
	} else if r.cluster == nil || route.place == onLeader {
		return nil, unavailable(p)
	}
	if err := r.login(); err != nil {
		return nil, err
	} else if err := route.needs(r); err != nil {
		return nil, err
	}
	body := broker.RequestReader{Account: r.conn.Account()}
	defer body.Release()
	if err := r.readArguments(route, &body); err != nil {
		return nil, err
	}
	return r.runOnce(route)
}

// watchStop sets r.ctx. Once the broker starts to stop, the request has finishTime before its connection is closed.
func (r *request) watchStop() (done func()) {
	ctx, cancel := context.WithCancelCause(r.http.Context())
	r.ctx = ctx
	finished := make(chan struct{})
	forget := context.AfterFunc(r.service.ctx, func() {
		cancel(broker.ErrClosed)
		select {
		case <-finished:
		case <-time.After(finishTime):
			_ = r.conn.Close() // it may be closed already
		}
	})
	return func() {
		forget()
		close(finished)
		cancel(nil)
	}
}

// login sets the connection's user from this request alone, because a proxy may send several users' requests over one
// connection.
func (r *request) login() error {
	if r.resumeSession() {
		return r.admit(nil)
	} else if name, password, ok := r.http.BasicAuth(); ok {
		return r.admit(r.conn.Login(r.ctx, name, password))
	} else if name, password, ok := r.accountLogin(); ok {
		return r.admit(r.loginAsAccount(name, password))
	}
	r.conn.Logout()
	return r.admit(nil)
}

// admit takes the outcome of a login. If the client may enter, it counts towards max_connections from now on.
func (r *request) admit(err error) error {
	r.user = r.conn.User()
	if err == nil {
		err = r.user.MayEnter()
	}
	if errors.Is(err, broker.ErrNoRoom) || err == nil && !r.conn.Admit() {
		r.w.Header().Set("Connection", "close")
		return refuse(http.StatusServiceUnavailable, codeUnavailable, "%v", broker.ErrNoRoom)
	} else if err != nil {
		return err
	}
	r.w.Header().Del("Connection")
	return nil
}

// do runs fn in a Tx, unless an argument was invalid. It always waits for the commit, so that a stopping broker
// answers what it has accepted.
func (r *request) do(fn func(*broker.Tx) error) error {
	if r.invalid != nil {
		return r.invalid
	}
	return r.b.Do(context.Background(), fn)
}

// call is request.do for a function with a result.
func call[T any](r *request, fn func(*broker.Tx) (T, error)) (result T, _ error) {
	err := r.do(func(tx *broker.Tx) (err error) {
		result, err = fn(tx)
		return err
	})
	return result, err
}

// path returns the path as it was sent.
func (r *request) path() string {
	path, _, _ := strings.Cut(r.http.RequestURI, "?") // URL.EscapedPath can turn %2F into a slash
	if !strings.HasPrefix(path, "/") {
		path = r.http.URL.EscapedPath()
	}
	return path
}

// route finds the request's route, and sets r.stream and r.group.
func (r *request) route() (*route, error) {
	path := r.path()
	var allowed []string
	for i := range routes {
		route := &routes[i]
		stream, group, ok := route.match(path)
		switch {
		case !ok:
		case len(stream) > core.MaxNameSize || len(group) > core.MaxNameSize:
			return nil, tooLarge("a name may have %d bytes", core.MaxNameSize)
		case route.method == r.http.Method || r.http.Method == http.MethodHead && route.method == http.MethodGet && route.needs == nil:
			r.stream, r.group = stream, group
			return route, nil
		default:
			allowed = append(allowed, route.method)
		}
	}
	if allowed == nil && strings.HasPrefix(path, "/api/") {
		return nil, refuse(http.StatusNotFound, codeUnknownOp, "there is no such path; see /api/v1/openapi.yaml")
	} else if allowed == nil {
		if r.http.Method == http.MethodGet || r.http.Method == http.MethodHead {
			return &consoleRoute, nil
		}
		allowed = []string{http.MethodGet}
	}
	r.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return nil, refuse(http.StatusMethodNotAllowed, codeUnknownOp, "this path takes %s", strings.Join(allowed, ", "))
}
