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
	mqtt311        = 4
	connectTimeout = 10 * time.Second
	keepAlive      = 30 * time.Second
	// handOverTimeout is how long a call into paho may wait for its writer. A call
	// that races with the loss of the connection always waits that long.
	handOverTimeout = 500 * time.Millisecond
)

// remote is how to reach the other broker.
type remote struct {
	address            string
	tls                *tls.Config // nil: plain TCP
	username, password string
	sizeLimit          bridge.SizeLimit
	open               func(ctx context.Context, network, address string) (net.Conn, error)
}

func newRemote(k *keys, item config.Adapter, sizeLimit bridge.SizeLimit) (r *remote, err error) {
	r = &remote{address: k.address, username: k.Username, password: k.Password, sizeLimit: sizeLimit, open: new(net.Dialer).DialContext}
	if k.secure {
		r.tls, err = cmp.Or(k.TLS, new(bridge.TLSKeys)).Load(item, k.address)
	}
	return r, err
}

// connect logs in with a paho client that serves this one connection, because
// paho's own reconnecting reports success for messages that were never
// acknowledged. With a handler the session is persistent, and the handler may be
// called before connect returns. The connection ends within a second of ctx.
// gate is as in bridge.SocketOptions.
func (r *remote) connect(ctx context.Context, clientID string, handler func(mqtt.Message), gate func(context.Context)) (*connection, error) {
	c := new(connection)
	c.life, c.abort = context.WithCancelCause(context.Background())
	defer context.AfterFunc(ctx, func() { c.abort(bridge.ErrClosed) })()
	sock, err := r.dial(c.life, c.abort, gate)
	if err != nil {
		c.abort(err)
		return nil, err
	}

	// paho's time-out for a ping is off, since it ignores progress.
	opts := mqtt.NewClientOptions().
		SetCustomOpenConnectionFn(func(*url.URL, mqtt.ClientOptions) (net.Conn, error) { return sock, nil }).
		SetProtocolVersion(mqtt311).SetClientID(clientID).SetUsername(r.username).SetPassword(r.password).
		SetCleanSession(handler == nil).SetAutoReconnect(false).SetAutoAckDisabled(true).SetOrderMatters(true).
		SetKeepAlive(keepAlive).SetPingTimeout(math.MaxInt64).SetConnectTimeout(connectTimeout).SetWriteTimeout(handOverTimeout).
		SetStore(noStore{}).SetLogger(slog.New(slog.DiscardHandler))
	opts.Servers = []*url.URL{{Host: r.address}}
	if handler != nil {
		// The only handler: one for each filter would be called once for each that matches.
		opts.SetDefaultPublishHandler(func(_ mqtt.Client, m mqtt.Message) { handler(m) })
	}
	c.client = mqtt.NewClient(opts)

	token := c.client.Connect().(*mqtt.ConnectToken)
	if token.Wait(); token.Error() != nil {
		c.abort(token.Error())
		if code := token.ReturnCode(); code != packets.ErrNetworkError {
			return nil, fmt.Errorf("the remote refused the login of client %q with code %d: %w", clientID, code, token.Error())
		}
		return nil, fmt.Errorf("logging in: %w", context.Cause(c.life))
	}
	c.socket, c.resumed = sock, token.SessionPresent()
	c.watch.Go(func() { sock.pingEvery(keepAlive / 2) })
	c.watch.Go(func() { bridge.EndAfter(ctx, c.life, c.abort) })
	return c, nil
}

// dial returns a socket that is closed when life ends, and ends life when it fails.
func (r *remote) dial(life context.Context, abort context.CancelCauseFunc, gate func(context.Context)) (*socket, error) {
	ctx, cancel := context.WithTimeout(life, connectTimeout)
	defer cancel()
	conn, err := r.open(ctx, "tcp", r.address)
	if err != nil {
		return nil, err
	}
	raw := bridge.NewSocket(life, abort, conn, bridge.SocketOptions{Silence: bridge.Silence, Gate: gate})
	conn = raw
	if r.tls != nil {
		secured := tls.Client(raw, r.tls)
		if err := secured.HandshakeContext(ctx); err != nil {
			return nil, fmt.Errorf("TLS handshake: %w", bridge.WithoutAddresses(err))
		}
		conn = secured
	}
	clipped := newClipper(conn, cmp.Or(int(r.sizeLimit), largestPacket))
	s := &socket{Conn: conn, raw: raw, packets: clipped, life: life, abort: abort, writing: make(chan struct{}, 1), ponged: make(chan struct{}, 1)}
	clipped.observe = s.observe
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
