package admin

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/weirmq/weir/adapters/internal/upgrade"
	"github.com/weirmq/weir/broker"
	"github.com/weirmq/weir/config"
)

// guard keeps pages of other sites from using a browser to reach the listener.
type guard struct {
	origins  upgrade.Origins
	hosts    map[string]bool
	loopback bool
}

var hostName = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)

func canonical(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

func parseHosts(item config.Adapter, names []string) (map[string]bool, error) {
	hosts := map[string]bool{}
	var errs []error
	for i, name := range names {
		hosts[canonical(name)] = true
		if !hostName.MatchString(canonical(name)) {
			errs = append(errs, item.Errorf("hosts."+strconv.Itoa(i), "expected a name such as weir.example.com, without a scheme, port or wildcard, got %q", name))
		}
	}
	return hosts, errors.Join(errs...)
}

// check refuses a foreign Host or Origin. A hostile site can point its own name at this machine. So an unlisted name
// is accepted only if the broker has users and does not listen on loopback.
func (g *guard) check(r *http.Request, conn *broker.Conn, hasUsers bool) error {
	host := canonical((&url.URL{Host: r.Host}).Hostname())
	_, notIP := netip.ParseAddr(host)
	if notIP != nil && host != "" && host != "localhost" && !g.hosts[host] && (g.loopback || !hasUsers) {
		return refuse(http.StatusForbidden, codeBadHost, "the host %.200q is not among the admin adapter's `hosts` in broker.yaml", host)
	}
	if !g.origins.Admits(r) && !ownOrigin(r, conn) {
		return refuse(http.StatusForbidden, codeBadOrigin, "the origin %.200q is not among the admin adapter's `origins` in broker.yaml", r.Header.Get("Origin"))
	}
	return nil
}

// ownOrigin reports whether the Origin matches the Host. It accepts https on a plain connection, since a proxy may
// have ended the TLS.
func ownOrigin(r *http.Request, conn *broker.Conn) bool {
	sent := r.Header.Values("Origin")
	secure, _ := conn.Secure()
	return len(sent) == 1 && (strings.EqualFold(sent[0], "https://"+r.Host) || !secure && strings.EqualFold(sent[0], "http://"+r.Host))
}

// checkSite refuses another site's links, images and scripts, which come without an Origin.
func (g *guard) checkSite(r *http.Request) error {
	site := r.Header.Get("Sec-Fetch-Site")
	if (site == "cross-site" || site == "same-site") && !g.listed(r) {
		return refuse(http.StatusForbidden, codeBadOrigin, "the API is not for pages of other sites")
	}
	return nil
}

func (g *guard) listed(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	return origin != "" && (g.origins["*"] || g.origins[origin])
}

// allowCORS lets a listed origin read the answer. It reports whether the request is only a preflight.
func (g *guard) allowCORS(h http.Header, r *http.Request) (preflight bool) {
	if !g.listed(r) {
		return false
	}
	h.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	preflight = r.Method == http.MethodOptions
	if preflight {
		h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
		h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
		h.Set("Access-Control-Max-Age", "600")
	}
	return preflight
}

func setSecurityHeaders(h http.Header) {
	h.Set("Cache-Control", "no-store")
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "+
		"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("X-Content-Type-Options", "nosniff")
}
