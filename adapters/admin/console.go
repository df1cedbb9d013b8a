package admin

import (
	"net/http"

	"github.com/weirmq/weir/adapters/admin/internal/console"
)

var consoleFiles = console.Handler()

// console serves the console's files, which hold no data and need no login.
func (r *request) console() (any, error) {
	consoleFiles.ServeHTTP(securedWriter{r.w}, r.http)
	return nil, nil
}

// securedWriter restores the security headers, which a file server removes from its errors.
type securedWriter struct{ http.ResponseWriter }

func (w securedWriter) WriteHeader(status int) {
	setSecurityHeaders(w.Header())
	w.ResponseWriter.WriteHeader(status)
}
