// Package protocol parses what a NATS client sends and encodes what it receives.
// It does no I/O, and does not validate subjects. It may import broker, for its Header type, and internal/slab.
//
//	CONNECT <json>
//	PUB <subject> [reply] <size> CRLF <payload>
//	HPUB <subject> [reply] <header size> <total size> CRLF <header><payload>
//	SUB <subject> [queue] <sid>
//	UNSUB <sid> [max]
//	PING
//	PONG
//
// Each operation ends with CRLF.
package protocol

// Kind says which operation an Op is.
type Kind byte

// The operations. HPUB is a Pub with a Header.
const (
	Connect Kind = iota + 1
	Pub
	Sub
	Unsub
	Ping
	Pong
)

// Op is one operation of a client. Its strings are copies, and its slices alias
// the buffer that was parsed.
type Op struct {
	Kind                       Kind
	Subject, Reply, Queue, SID string
	// Max is UNSUB's number of messages, or 0.
	Max int64
	// Header is an HPUB's block, unchecked. It is nil if its size is 0.
	Header []byte
	// Payload is the payload of a Pub, or the JSON of a Connect.
	Payload []byte
}

// MaxControlLine bounds an operation's first line, without its CRLF.
const MaxControlLine = 4096

// maxConnectLine leaves room for credentials.
const maxConnectLine = 64 << 10

// Error is a fault in a client's input.
type Error struct {
	// Text goes in -ERR '<Text>'. It never repeats the client's bytes.
	Text string
}

func (e *Error) Error() string { return e.Text }

// nats-server's texts, some of which clients match.
var (
	errUnknown    = &Error{"Unknown Protocol Operation"}
	errLongLine   = &Error{"maximum control line exceeded"}
	errMaxPayload = &Error{"Maximum Payload Violation"}
)

// Faults for which nats-server has no text.
var (
	errArguments   = &Error{"Parser Error"}
	errHeader      = &Error{"Invalid Header"}
	errManyHeaders = &Error{"Maximum Headers Exceeded"}
)
