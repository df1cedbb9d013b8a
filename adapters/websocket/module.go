package websocket

import (
	"crypto/sha256"
	_ "embed"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

const modulePath = "/weir.js"

// module is the JavaScript client, which docs/javascript.md describes.
//
//go:embed js/weir.js
var module []byte

var moduleTag = sync.OnceValue(func() string {
	sum := sha256.Sum256(module)
	return fmt.Sprintf(`"%x"`, sum[:12])
})

// serveModule lets a page of any origin import the client, because the file has no data of this broker's. `origins`
// still decides whether the page may connect.
func serveModule(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, modulePath+" is read with GET or HEAD", http.StatusMethodNotAllowed)
		return
	}
	header.Set("Access-Control-Allow-Origin", "*")
	header.Set("Cache-Control", "no-cache") // an upgraded broker's client is used at once
	header.Set("ETag", moduleTag())
	// The tag may be one of a list, and a proxy may have marked it as weak.
	if cached := strings.Join(r.Header.Values("If-None-Match"), ","); cached == "*" || strings.Contains(cached, moduleTag()) {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	header.Set("Content-Type", "text/javascript; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(http.StatusOK)
	_, _ = w.Write(module) // to memory
}
