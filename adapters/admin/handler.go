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

// request is one call of a route.
type request struct {
	*server
	arguments
	w    http.ResponseWriter
	http *http.Request
	// service is set if the broker is serving. b is then the same as its b.
	*service
	b    *broker.Broker
	conn *broker.Conn
	user *broker.User
	// ctx ends when the client goes or the broker starts to stop.
	ctx           context.Context
	stream, group string
	// serving says that the broker's data may be used, as it always may by a route that is onLeader.
	serving bool
}

func callerOf(r *http.Request) caller { return r.Context().Value(connKey{}).(caller) }

func (s *server) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	r := &request{server: s, b: s.b, w: w, http: hr, conn: callerOf(hr).Conn, ctx: hr.Context()}
	protect(w.Header())
	if s.b.NeedsLogin() {
		w.Header().Set("Connection", "close") // until it logs in, since a stranger may not stay
	}
	if answer, err := r.handle(); err != nil {
		r.explain(err).send(w)
	} else if answer != nil {
		send(w, http.StatusOK, answer)
	}
}

func (r *request) handle() (answer any, _ error) {
	if err := r.guard.check(r.http, r.b.NeedsLogin()); err != nil {
		return nil, err
	} else if r.guard.share(r.w.Header(), r.http) {
		r.w.WriteHeader(http.StatusNoContent)
		return nil, nil
	}
	route, err := r.route()
	if err != nil {
		return nil, err
	} else if route.needs == nil {
		return route.run(r)
	} else if err := r.guard.checkSite(r.http); err != nil && route != &consoleRoute {
		return nil, err
	}

	if answered, err := r.passOn(route); answered || err != nil {
		return nil, err
	}
	t := r.current.Load()
	if p := t.enter(); p == ready {
		r.service, r.b, r.serving = t, t.b, true
		defer r.requests.Done()
		defer r.watchStop()()
	} else if r.node == nil || route.place == onLeader {
		return nil, unavailable(p)
	}
	if err := r.login(); err != nil {
		return nil, err
	} else if err := route.needs(r); err != nil {
		return nil, err
	} else if err := r.readArguments(route); err != nil {
		return nil, err
	}
	return route.run(r)
}

// watchStop sets r.ctx, and gives the request finishTime once the broker starts to stop.
func (r *request) watchStop() (done func()) {
	ctx, cancel := context.WithCancelCause(r.http.Context())
	r.ctx = ctx
	finished := make(chan struct{})
	forget := context.AfterFunc(r.life, func() {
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

// login never leaves a request with the user of an earlier one: a proxy may share the connection.
func (r *request) login() (err error) {
	if name, password, ok := r.http.BasicAuth(); ok {
		err = r.conn.Login(r.ctx, name, password)
	} else {
		r.conn.Logout()
	}
	if r.user = r.conn.User(); err == nil {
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

// do is Broker.Do that sees its commit through, so that a stopping broker answers what it has accepted.
func (r *request) do(fn func(*broker.Tx) error) error { return r.b.Do(context.Background(), fn) }

// path returns the path as it was sent.
func (r *request) path() string {
	path, _, _ := strings.Cut(r.http.RequestURI, "?") // URL.EscapedPath can turn %2F into a slash
	if !strings.HasPrefix(path, "/") {
		path = r.http.URL.EscapedPath()
	}
	return path
}

// route also sets r.stream and r.group.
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
		case route.method == r.http.Method || r.http.Method == http.MethodHead && route.needs == nil:
			r.stream, r.group = stream, group
			return route, nil
		default:
			allowed = append(allowed, route.method)
		}
	}
	if allowed == nil && strings.HasPrefix(path, "/api/") {
		return nil, refuse(http.StatusNotFound, codeUnknownOp, "there is no such path; see /api/v1/openapi.yaml")
	} else if allowed == nil {
		if allowed = []string{http.MethodGet}; r.http.Method == http.MethodGet || r.http.Method == http.MethodHead {
			return &consoleRoute, nil
		}
	}
	r.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return nil, refuse(http.StatusMethodNotAllowed, codeUnknownOp, "this path takes %s", strings.Join(allowed, ", "))
}
