// Package adminclient is the command line's side of the admin adapter's JSON API.
// Its errors say what to do, are safe to show, and never hold a password.
// It may import config, core and internal packages, but not the broker or an adapter.
package adminclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weirmq/weir/cmd/internal/clienttls"
	"github.com/weirmq/weir/internal/version"
)

const (
	connectTimeout = 10 * time.Second
	// replyTimeout allows for a write that waits for a checkpoint.
	replyTimeout = 2 * time.Minute
)

// Options says where a broker is, and who is asking.
type Options struct {
	URL, User, Password string
	clienttls.Files
}

// Client is safe for concurrent use.
type Client struct {
	base           string
	user, password string
	http           *http.Client
}

// New connects to nothing yet.
func New(opts Options) (*Client, error) {
	base, err := parseURL(opts.URL)
	if err != nil {
		return nil, err
	}
	if base.Scheme == "http" && opts.Given() {
		return nil, errors.New("--ca, --cert and --key need a URL that starts with https://")
	}
	secure, err := opts.Config("--")
	if err != nil {
		return nil, err
	}
	return &Client{
		base: strings.TrimRight(base.String(), "/"), user: opts.User, password: opts.Password,
		http: &http.Client{
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
				TLSClientConfig: secure, TLSHandshakeTimeout: connectTimeout, ResponseHeaderTimeout: replyTimeout,
				// Short, because a POST cannot be retried if the server has closed the idle connection.
				IdleConnTimeout: 2 * time.Second, ExpectContinueTimeout: time.Second,
			},
		},
	}, nil
}

func parseURL(text string) (*url.URL, error) {
	if strings.Contains(text, "@") {
		return nil, errors.New("the URL must not hold a user or a password; use --user, and WEIR_PASSWORD or the prompt")
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	base, err := url.Parse(text)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || strings.ContainsAny(text, "?#") {
		return nil, errors.New("expected the admin listener's URL, such as http://" + DefaultAddress)
	}
	return base, nil
}

// HostAndPort returns where a Client with that URL would connect.
func HostAndPort(text string) (host, port string, _ error) {
	base, err := parseURL(text)
	if err != nil {
		return "", "", err
	}
	return cmp.Or(base.Hostname(), "localhost"), cmp.Or(base.Port(), map[string]string{"http": "80", "https": "443"}[base.Scheme]), nil
}

// WithPassword returns a Client that logs in with password.
func (c Client) WithPassword(password string) *Client {
	c.password = password
	return &c
}

// Close ends the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// streamPath returns the path of a stream, or of what lies below it.
func streamPath(names ...string) string {
	path := "/streams"
	for _, name := range names {
		if name = url.PathEscape(name); name == "." || name == ".." {
			name = strings.ReplaceAll(name, ".", "%2E")
		}
		path += "/" + name
	}
	return path
}

// queryOf takes keys and values in turn, and leaves out the keys whose value is empty.
func queryOf(pairs ...string) url.Values {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return query
}

// open returns the body of a successful reply.
func (c *Client) open(ctx context.Context, method, path string, query url.Values, body []byte) (io.ReadCloser, error) {
	target := c.base + "/api/v1" + path
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "weir/"+version.String())
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if len(body) > maxBatchBytes+maxBatchBytes/2 { // so that a refusal is not lost to a reset
		request.Header.Set("Expect", "100-continue")
	}
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	reply, err := c.http.Do(request)
	if ctx.Err() != nil && err != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, c.unreachable(err)
	}
	if reply.StatusCode/100 != 2 {
		defer reply.Body.Close()
		return nil, c.refusal(reply)
	}
	return reply.Body, nil
}

// call decodes the reply to a GET, or with a body to a POST.
func (c *Client) call(ctx context.Context, path string, query url.Values, body []byte, into any) error {
	if body == nil {
		return c.request(ctx, http.MethodGet, path, query, nil, into)
	}
	return c.request(ctx, http.MethodPost, path, query, body, into)
}

func (c *Client) request(ctx context.Context, method, path string, query url.Values, body []byte, into any) error {
	reply, err := c.open(ctx, method, path, query, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	text, err := io.ReadAll(reply)
	if err != nil {
		return c.unreachable(err)
	}
	if json.Unmarshal(text, into) != nil {
		return c.notWeir(http.StatusOK)
	}
	return nil
}

// Backup returns the broker's archive as it arrives, unchecked.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, "/backup", nil, nil)
}
