// Package console holds the web console: static files that use the admin API. It imports no other package of Weir's.
package console

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed static
var embedded embed.FS

// Handler serves the console, with its index at "/". It checks no login: the
// files hold no data.
func Handler() http.Handler {
	static, err := fs.Sub(embedded, "static")
	if err != nil {
		panic(err)
	}
	return http.FileServerFS(static)
}
