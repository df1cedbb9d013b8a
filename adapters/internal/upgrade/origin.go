package upgrade

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/weirmq/weir/config"
)

const (
	anyOrigin = "*"
	// nullOrigin is sent by local files, and by any site's sandboxed frames.
	nullOrigin = "null"
)

// Origins is the set of other sites whose pages are admitted, as browsers spell
// them. The zero value admits no other site.
type Origins map[string]bool

// ParseOrigins reads an adapter's `origins` key, and reports every bad element.
func ParseOrigins(item config.Adapter, texts []string) (Origins, error) {
	o := Origins{}
	var errs []error
	for i, text := range texts {
		if err := o.add(text); err != nil {
			errs = append(errs, item.Errorf("origins."+strconv.Itoa(i), "%w, got %q", err, text))
		}
	}
	return o, errors.Join(errs...)
}

func (o Origins) add(text string) error {
	origin := strings.ToLower(text)
	if origin != anyOrigin && origin != nullOrigin {
		var err error
		if origin, _, err = parseOrigin(text); err != nil {
			return err
		}
	}
	o[origin] = true
	return nil
}

// Admits reports whether a request comes from no page, from a listed origin, or
// from the listener's own.
func (o Origins) Admits(r *http.Request) bool {
	sent := r.Header.Values("Origin")
	switch {
	case len(sent) == 0 || o[anyOrigin]:
		return true
	case len(sent) > 1:
		return false
	case sent[0] == nullOrigin:
		return o[nullOrigin]
	}
	origin, fixed, err := parseOrigin(sent[0])
	if err != nil {
		return false
	}
	// A hostile site that points its own name at this machine has that name in both Origin and Host. So a match counts
	// only for a fixed host. Either scheme is accepted, since nothing else serves the listener's port.
	scheme, _, _ := strings.Cut(origin, "://")
	own, _, _ := parseOrigin(scheme + "://" + r.Host)
	return o[origin] || fixed && origin == own && (scheme == "http" || scheme == "https" && strings.Contains(r.Host, ":"))
}

// parseOrigin returns an origin in lower case, without a default port or a trailing slash. fixed says that the host is
// an IP address or localhost, so DNS cannot redirect it.
func parseOrigin(text string) (origin string, fixed bool, _ error) {
	u, err := url.Parse(strings.ToLower(text))
	switch {
	case err != nil || u.Scheme == "" || u.Hostname() == "":
		return "", false, errors.New(`expected an origin such as https://app.example.com, "*" or "null"`)
	case u.User != nil || u.Path != "" && u.Path != "/" || strings.ContainsAny(text, "?#"):
		return "", false, errors.New("expected only a scheme, a host and a port")
	case strings.Contains(u.Host, "*"):
		return "", false, errors.New("expected a host without wildcards")
	case strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII }):
		return "", false, errors.New("expected the host in its ASCII (xn--) form, which is what browsers send")
	}
	host := u.Hostname()
	ip, err := netip.ParseAddr(host)
	fixed = err == nil || host == "localhost"
	if ip.Is6() {
		host = "[" + ip.String() + "]"
	}
	if u.Port() != "" {
		port, err := strconv.ParseUint(u.Port(), 10, 16)
		if err != nil {
			return "", false, errors.New("expected a port up to 65535")
		}
		if isDefault := u.Scheme == "http" && port == 80 || u.Scheme == "https" && port == 443; !isDefault {
			host += ":" + strconv.FormatUint(port, 10)
		}
	}
	return u.Scheme + "://" + host, fixed, nil
}
