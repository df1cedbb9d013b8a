// Package nodename says what the nodes of a cluster may be called, and where they may be.
// It imports no other package of Weir's.
package nodename

import (
	"net"
	"regexp"
	"strconv"
)

const (
	// MostNodes is the most members of a cluster, learners included.
	MostNodes = 9
	// Rule describes a valid name.
	Rule = "a node's name of 1 to 63 letters, digits, dots, dashes and underscores"
)

var (
	name = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	host = regexp.MustCompile(`^[A-Za-z0-9.:%_-]{0,253}$`)
)

// Valid reports whether text can be a node's name.
func Valid(text string) bool { return name.MatchString(text) }

// ValidListen reports whether address is a host, which may be empty, and a port other than 0.
func ValidListen(address string) bool {
	h, port, _ := net.SplitHostPort(address) // an error leaves no port
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0 && host.MatchString(h)
}

// ValidAddress is ValidListen for an address that others must be able to dial.
func ValidAddress(address string) bool {
	h, _, _ := net.SplitHostPort(address)
	return ValidListen(address) && h != "" && !net.ParseIP(h).IsUnspecified()
}
