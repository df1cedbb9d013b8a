// Package control lets `weir reload` ask a broker on the same machine to reload, and learn the outcome.
//
// Each broker listens on a Unix socket with a random name, outside its data directory. Only its own
// user and root are served, who could send it SIGHUP too. The broker first sends its [Identity]. A caller
// that wants this broker then sends a request, and gets a [Verdict]. Each is one line of JSON.
//
// Of Weir's packages, it may import only terminal.
package control

import "time"

const (
	// namePrefix starts the name of every broker's socket.
	namePrefix = "weir-reload-"
	// request is the only request that a caller can send.
	request = "\"reload\"\n"
	// identityTimeout is how long a caller waits for an Identity, and requestTimeout how long a broker waits for the request.
	identityTimeout = 5 * time.Second
	requestTimeout  = 2 * identityTimeout
	// maxAnswerSize bounds what a caller reads.
	maxAnswerSize = 64 << 20
)

// Identity tells one broker from the others on a machine.
type Identity struct {
	PID int `json:"pid"`
	// File is the absolute path of the configuration that it reloads.
	File string `json:"file"`
	// Admin has the addresses of its admin listeners, once they are known.
	Admin []string `json:"admin"`
}

// Verdict is the outcome of a reload.
type Verdict struct {
	// Refusal is why nothing has changed, or empty.
	Refusal string `json:"refusal,omitempty"`
	// Log is what the broker logged about the reload: what has changed, and what takes a restart.
	Log []string `json:"log"`
}
