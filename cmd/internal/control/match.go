package control

import (
	"context"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
)

// Reads reports whether path is the broker's configuration file, under any name. The file need not exist.
func (id Identity) Reads(path string) bool {
	return sameFile(id.File, path) || filepath.Base(id.File) == filepath.Base(path) && sameFile(filepath.Dir(id.File), filepath.Dir(path))
}

func sameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

// Answers reports whether a connection from this machine to host and port would reach one of the broker's admin listeners.
func (id Identity) Answers(ctx context.Context, host, port string) bool {
	return slices.ContainsFunc(id.Admin, func(address string) bool {
		boundHost, boundPort, _ := net.SplitHostPort(address)
		bound, err := netip.ParseAddr(boundHost)
		if err != nil || boundPort != port {
			return false
		}
		ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host) // a failure leaves none
		return slices.ContainsFunc(ips, func(ip netip.Addr) bool { return ip.Unmap() == bound || bound.IsUnspecified() && isLocal(ip.Unmap()) })
	})
}

func isLocal(ip netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // a failure leaves none
	return ip.IsLoopback() || ip.IsUnspecified() || slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}
