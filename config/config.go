// Package config loads, defaults and validates broker.yaml.
//
// An error about a file has one line of text for each problem, such as
//
//	broker.yaml:12: limits.max_entry_size: expected a size such as 8MiB, got "lots"
//
// It shows no control character, no value of a key whose name contains password, secret or token, and nothing that
// came from an environment variable.
package config

import "time"

// Config is everything that a broker is started with.
type Config struct {
	// DataDir is the folder that holds the log. [Load] and [Parse] resolve it against the file's folder.
	DataDir string
	// SyncInterval is the time between syncs of the log, at least 1ms. With 0, every change is synced before a client
	// is told of it.
	SyncInterval time.Duration
	// AllowAnonymous lets every listener accept clients without credentials beyond loopback.
	AllowAnonymous bool
	// Adapters are the listeners and bridges to run.
	Adapters []Adapter
	// Streams are the declared streams, in file order.
	Streams []Stream
	// Limits bounds what clients may use.
	Limits Limits
}

// Stream declares a stream by name.
type Stream struct {
	Name string
	// Subjects are the filters of the subjects that it captures. They may overlap each other, but not another stream's.
	Subjects []string
	// Groups are its declared consumer groups, in file order.
	Groups []Group
}

// Group declares a consumer group.
type Group struct {
	Name string
	// StartAtEnd makes the group skip the entries that the stream has when the group is created.
	StartAtEnd bool
}

// Limits bounds what clients may use.
type Limits struct {
	// MaxEntrySize is the size of the largest entry in bytes, from 1 KiB to 256 MiB.
	MaxEntrySize int
	// MaxConnections is the most clients that may be connected at once, at least 1.
	MaxConnections int
}

// Default returns a new Config with the settings of an empty file in the working directory.
func Default() *Config {
	return &Config{
		DataDir:  "./data",
		Adapters: []Adapter{listener("resp", "127.0.0.1:6379"), listener("websocket", "127.0.0.1:8080")},
		Limits:   Limits{MaxEntrySize: 8 << 20, MaxConnections: 20000},
	}
}

func listener(typ, address string) Adapter {
	adapter, _ := NewAdapter(typ, map[string]any{"listen": address}) // a type and a string are always accepted
	return adapter
}
