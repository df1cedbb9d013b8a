package admin

import (
	"context"
	"io"
	"net/http"
)

func (r *request) backup() (any, error) {
	select {
	case r.backups <- struct{}{}:
		defer func() { <-r.backups }()
	case <-r.ctx.Done():
		return nil, context.Cause(r.ctx)
	}
	r.w.Header().Set("Content-Type", "application/octet-stream")
	out := &watchedWriter{Writer: r.w}
	err := r.b.Backup(r.ctx, out)
	if err != nil && out.used {
		r.b.Logger().Warn("a backup was cut short", "client", r.http.RemoteAddr, "error", err)
		panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
	}
	return nil, err
}

type watchedWriter struct {
	io.Writer
	used bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.used = true
	return w.Writer.Write(p)
}
