package simnet

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

var clientIP, serverIP = netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")

const serverAddress = "10.0.0.2:80"

// pair is a connection between two hosts.
type pair struct {
	*testing.T
	net                    *Net
	clientHost, serverHost *Host
	client, server         net.Conn
}

func withPair(t *testing.T, test func(p pair)) {
	synctest.Test(t, func(t *testing.T) {
		n := New(1)
		p := pair{T: t, net: n, clientHost: n.Boot(clientIP), serverHost: n.Boot(serverIP)}
		l, err := p.serverHost.Listen(serverAddress)
		p.expect(err, nil)
		p.client, err = p.clientHost.Dial(t.Context(), serverAddress)
		p.expect(err, nil)
		p.server, err = l.Accept()
		p.expect(err, nil)
		test(p)
	})
}

func (p pair) expect(got, want error) {
	p.Helper()
	if !errors.Is(got, want) {
		p.Fatalf("got %v, want %v", got, want)
	}
}

func (p pair) write(c net.Conn, text string, want error) {
	p.Helper()
	_, err := io.WriteString(c, text)
	p.expect(err, want)
}

// read reads for a minute at most, and checks the bytes and what ended them. Nil is the end of the stream.
func (p pair) read(c net.Conn, text string, want error) {
	p.Helper()
	p.expect(c.SetReadDeadline(time.Now().Add(time.Minute)), nil)
	got, err := io.ReadAll(c)
	p.expect(err, want)
	if string(got) != text {
		p.Fatalf("got %.40q, want %.40q", got, text)
	}
}

func (p pair) dial(want error) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.Context(), time.Minute)
	defer cancel()
	_, err := p.clientHost.Dial(ctx, serverAddress)
	p.expect(err, want)
}

func TestBytesArriveLateAndInOrder(t *testing.T) {
	withPair(t, func(p pair) {
		p.net.SetLatency(time.Second, 9*time.Second)
		began := time.Now()
		for _, letter := range "abcdefgh" {
			p.write(p.client, string(letter), nil)
		}
		p.expect(p.client.Close(), nil)
		p.read(p.server, "abcdefgh", nil)
		if took := time.Since(began); took < time.Second || took > 9*time.Second {
			p.Fatalf("they took %v", took)
		}
	})
}

func TestHalfCloseLeavesTheOtherDirectionOpen(t *testing.T) {
	withPair(t, func(p pair) {
		p.expect(p.client.(*conn).CloseWrite(), nil)
		p.write(p.client, "late", syscall.EPIPE)
		p.read(p.server, "", nil)
		p.write(p.server, "reply", nil)
		p.read(p.client, "reply", os.ErrDeadlineExceeded)
	})
}

func TestAFullBufferBlocksTheWriter(t *testing.T) {
	withPair(t, func(p pair) {
		large := string(make([]byte, 3*bufferSize))
		p.expect(p.client.SetWriteDeadline(time.Now().Add(time.Second)), nil)
		p.write(p.client, large, os.ErrDeadlineExceeded)
		p.read(p.server, large[:bufferSize], os.ErrDeadlineExceeded)

		p.expect(p.client.SetWriteDeadline(time.Time{}), nil)
		go p.write(p.client, large, nil)
		p.read(p.server, large, os.ErrDeadlineExceeded)

		time.AfterFunc(time.Second, func() { _ = p.server.Close() })
		p.write(p.client, large, syscall.EPIPE)
	})
}

func TestACutHoldsOneDirectionBack(t *testing.T) {
	withPair(t, func(p pair) {
		p.write(p.client, "before ", nil)
		p.net.Cut(clientIP, serverIP)
		p.write(p.client, "during", nil)
		p.write(p.server, "back", nil)
		p.read(p.server, "", os.ErrDeadlineExceeded)
		p.read(p.client, "back", os.ErrDeadlineExceeded)
		p.dial(context.DeadlineExceeded)
		p.net.Heal()
		p.read(p.server, "before during", os.ErrDeadlineExceeded)
		p.dial(nil)
	})
}

func TestAKilledHostSendsNothingMore(t *testing.T) {
	withPair(t, func(p pair) {
		p.write(p.server, "on its way", nil)
		p.serverHost.Kill()
		p.write(p.server, "after", syscall.ECONNRESET)
		p.read(p.client, "", syscall.ECONNRESET)
		p.dial(syscall.ECONNREFUSED)
		_, err := p.serverHost.Listen(serverAddress)
		p.expect(err, syscall.ENETDOWN)
	})
}

func TestAHostWithoutPowerIsSilentUntilItBoots(t *testing.T) {
	withPair(t, func(p pair) {
		p.serverHost.CutPower()
		p.read(p.client, "", os.ErrDeadlineExceeded)
		p.dial(context.DeadlineExceeded)
		p.net.Boot(serverIP)
		p.read(p.client, "", syscall.ECONNRESET)
		p.dial(syscall.ECONNREFUSED)
	})
}
