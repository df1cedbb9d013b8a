package mqttbridge

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/weirmq/weir/adapters/internal/bridge"
	"github.com/weirmq/weir/config"
)

const (
	mqtt311   = 4
	keepAlive = 30 * time.Second
	// enqueueTimeout is how long a call into paho may wait for its writer. A call
	// that races with the loss of the connection always waits that long.
	enqueueTimeout = 500 * time.Millisecond
)

// remote is how to reach the other broker.
type remote struct {
	address            string
	tls                *tls.Config // nil: plain TCP
	username, password string
	sizeLimit          bridge.SizeLimit
	dial               func(ctx context.Context, network, address string) (net.Conn, error) // nil except in tests
}

func newRemote(k *keys, item config.Adapter, sizeLimit bridge.SizeLimit) (r *remote, err error) {
	r = &remote{address: k.address, username: k.Username, password: k.Password, sizeLimit: sizeLimit}
	if k.secure {
		r.tls, err = cmp.Or(k.TLS, new(bridge.TLSKeys)).Load(item, k.address)
	}
	return r, err
}

// connect logs in. With a handler the session is persistent, and the handler may be called before connect returns.
// ctx and beforeRead are as for bridge.Connect.
func (r *remote) connect(ctx context.Context, clientID string, handler func(mqtt.Message), beforeRead func(context.Context)) (c *connection, _ error) {
	err := bridge.Connect(ctx, bridge.ConnectOptions{Address: r.address, Dial: r.dial, BeforeRead: beforeRead}, func(conn *bridge.Conn) (err error) {
		c, err = r.logIn(conn, clientID, handler)
		return err
	})
	return c, err
}

// logIn makes a paho client for this one connection. paho's own reconnecting would report success for messages that
// were never acknowledged.
func (r *remote) logIn(conn *bridge.Conn, clientID string, handler func(mqtt.Message)) (*connection, error) {
	sock, err := r.newSocket(conn)
	if err != nil {
		return nil, err
	}
	// paho's timeout for a ping is off, since it ignores progress.
	opts := mqtt.NewClientOptions().
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) { return sock, nil }).
		SetProtocolVersion(mqtt311).SetClientID(clientID).SetUsername(r.username).SetPassword(r.password).
		SetCleanSession(handler == nil).SetAutoReconnect(false).SetAutoAckDisabled(true).SetOrderMatters(true).
		SetKeepAlive(keepAlive).SetPingTimeout(math.MaxInt64).SetConnectTimeout(bridge.ConnectTimeout).SetWriteTimeout(enqueueTimeout).
		SetStore(noStore{}).SetLogger(slog.New(slog.DiscardHandler))
	opts.Servers = []*url.URL{{Host: r.address}}
	if handler != nil {
		// There is only this handler, because paho would call the handler of every filter that matches.
		opts.SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { handler(m) })
	}
	client := mqtt.NewClient(opts)

	token := client.Connect().(*mqtt.ConnectToken)
	token.Wait()
	if err := token.Error(); err != nil {
		if code := token.ReturnCode(); code != packets.ErrNetworkError {
			return nil, fmt.Errorf("the remote refused the login of client %q with code %d: %w", clientID, code, err)
		}
		return nil, fmt.Errorf("logging in: %w", cmp.Or(conn.Cause(), err))
	}
	// paho sends no ping while one is unanswered. The remote would then take the bridge for dead while a large
	// message is on its way here.
	conn.Every(keepAlive/2, func() { _ = sock.ping() }) // a failure ends the connection
	return &connection{conn, client, sock, token.SessionPresent()}, nil
}

// newSocket does the TLS handshake, if there is one.
func (r *remote) newSocket(raw *bridge.Conn) (*socket, error) {
	s := &socket{Conn: raw, raw: raw, writing: make(chan struct{}, 1), ponged: make(chan struct{}, 1)}
	if r.tls != nil {
		ctx, cancel := context.WithTimeout(raw.Context(), bridge.ConnectTimeout)
		defer cancel()
		secured := tls.Client(raw, r.tls)
		if err := secured.HandshakeContext(ctx); err != nil {
			return nil, fmt.Errorf("TLS handshake: %w", bridge.SocketCause(err))
		}
		s.Conn = secured
	}
	s.packets = newTruncator(s.Conn, cmp.Or(int(r.sizeLimit), largestPacket))
	s.packets.observe = s.observe
	return s, nil
}

// noStore keeps paho from holding copies of messages. The remote's session and
// the groups' pending lists are what survives a connection.
type noStore struct{}

func (noStore) Open()                             {}
func (noStore) Put(string, packets.ControlPacket) {}
func (noStore) Get(string) packets.ControlPacket  { return nil }
func (noStore) All() []string                     { return nil }
func (noStore) Del(string)                        {}
func (noStore) Close()                            {}
func (noStore) Reset()                            {}
