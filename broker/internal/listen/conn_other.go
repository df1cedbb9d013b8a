//go:build !unix

package listen

// Gone reports whether the client has closed its side. On this system only a
// Read can tell.
func (c *Conn) Gone() bool { return false }
