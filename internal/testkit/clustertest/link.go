package clustertest

import (
	"net"
	"sync"
)

// link carries the connections that one node makes to another. A node sends Raft's messages
// only on those, so cutting one link is a partition in one direction.
type link struct {
	socket   net.Listener
	to       string
	overhear func([]byte) // or nil

	mu   sync.Mutex
	open sync.Cond // the link has been mended
	cut  bool
}

func (c *Cluster) link(from, to *Node) *link {
	l := c.links[[2]*Node{from, to}]
	if l != nil {
		return l
	}
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		c.t.Fatal(err)
	}
	l = &link{socket: socket, to: to.Peer, overhear: c.opts.Overhear}
	l.open.L, c.links[[2]*Node{from, to}] = &l.mu, l
	c.t.Cleanup(func() {
		_ = socket.Close() // the test is over
		l.set(false)
	})
	go func() {
		for caller, err := socket.Accept(); err == nil; caller, err = socket.Accept() {
			go l.carry(caller.(*net.TCPConn))
		}
	}()
	return l
}

func (l *link) set(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = cut
	l.open.Broadcast()
}

func (l *link) awaitOpen() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.cut {
		l.open.Wait()
	}
}

func (l *link) carry(caller *net.TCPConn) {
	defer caller.Close()
	l.awaitOpen()
	called, err := net.Dial("tcp", l.to)
	if err != nil {
		return
	}
	defer called.Close()
	var both sync.WaitGroup
	both.Go(func() { l.pour(caller, called.(*net.TCPConn)) })
	l.pour(called.(*net.TCPConn), caller)
	both.Wait()
}

func (l *link) pour(to, from *net.TCPConn) {
	for buffer := make([]byte, 64<<10); ; {
		n, ended := from.Read(buffer)
		if l.overhear != nil {
			l.overhear(buffer[:n])
		}
		l.awaitOpen()
		if _, err := to.Write(buffer[:n]); err != nil {
			_ = from.Close() // it may be closed already
			return
		} else if ended != nil {
			_ = to.CloseWrite() // likewise
			return
		}
	}
}

// Cut holds back, without a word, all that one node sends to others. It arrives late after Mend.
func (c *Cluster) Cut(from *Node, to ...*Node) {
	for _, other := range to {
		c.link(from, other).set(true)
	}
}

// Isolate cuts a node off in both directions.
func (c *Cluster) Isolate(n *Node) {
	for _, other := range c.Others(n) {
		c.Cut(n, other)
		c.Cut(other, n)
	}
}

// Mend undoes every Cut.
func (c *Cluster) Mend() {
	for _, l := range c.links {
		l.set(false)
	}
}
