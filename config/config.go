// Package config loads, defaults and validates broker.yaml.
//
// An error about a file has one line of text for each problem, such as
//
//	broker.yaml:12: limits.max_entry_size: expected a size such as 8MiB, got "lots"
//
// It shows no control character, no value of a key whose name contains password, secret or token (other than the
// path in password_file), and nothing that came from an environment variable.
//
// This package may import internal packages, but not core, wal, the broker or an adapter.
package config

import (
	"slices"
	"time"
)

// Config is everything that a broker is started with.
type Config struct {
	// DataDir is the folder that holds the data. [Load] and [Parse] resolve it against the file's folder.
	DataDir string
	// SyncInterval is the time between syncs of the log, at least 1ms. With 0, every change is synced before a client
	// is told of it.
	SyncInterval time.Duration
	// Memory is the budget in bytes for entries held in memory, at least 1 KiB.
	Memory int64
	// AllowAnonymous lets every listener run beyond loopback though there are no Users.
	AllowAnonymous bool
	// Adapters are the listeners and bridges to run.
	Adapters []Adapter
	// Streams are the declared streams, in file order.
	Streams []Stream
	// Limits bounds what clients may use.
	Limits Limits
	// Users are who may log in. With none, every client may do anything.
	Users []User
	// Cluster is nil for one node on its own.
	Cluster *Cluster
}

// Stream declares a stream by name.
type Stream struct {
	Name string
	// Subjects are the filters of the subjects that it captures. They may overlap each other, but not another stream's.
	Subjects []string
	// Retention bounds what the stream keeps.
	Retention Retention
	// Groups are its declared consumer groups, in file order.
	Groups []Group
}

// Retention bounds a stream. The zero value keeps everything, and a limit of zero is none.
type Retention struct {
	// MaxAge counts from the time in an entry's ID, and is at least 1ms.
	MaxAge               time.Duration
	MaxBytes, MaxEntries int64
	// RefuseWhenFull refuses an append at MaxBytes or MaxEntries, rather than drop the oldest entries.
	RefuseWhenFull bool
	// KeepUnacked never drops an entry that a group has not acknowledged, and refuses an append instead.
	KeepUnacked bool
	// DropAcked drops an entry once every group, of at least one, has acknowledged it.
	DropAcked bool
	// MaxPerSubject is the most entries on each subject. RefusePerSubject refuses an append at that limit, rather than
	// drop the subject's oldest entry.
	MaxPerSubject    int64
	RefusePerSubject bool
}

// Group declares a consumer group.
type Group struct {
	Name string
	// StartAtEnd makes the group skip the entries that the stream has when the group is created.
	StartAtEnd bool
	// Policy is how it retries and orders its entries.
	Policy Policy
}

// Limits bounds what clients may use.
type Limits struct {
	// MaxEntrySize is the size of the largest entry in bytes, from 1 KiB to 256 MiB.
	MaxEntrySize int
	// MaxConnections is the most clients that may be connected at once, at least 1.
	MaxConnections int
	// MaxClientMemory is the bytes of unsent output and half-read input of all clients together, at least 1 MiB.
	MaxClientMemory int64
	// MaxValueMemory is the bytes that all strings, hashes and sorted sets may take together, at least 1 MiB.
	MaxValueMemory int64
	// MaxIndexMemory is the bytes of all streams' indexes by subject together, at least 1 MiB.
	MaxIndexMemory int64
	// MinFreeDisk is the free bytes on the data's disk below which appends are refused. With 0 they never are.
	MinFreeDisk int64

	// defaultWritten says that the file gives max_entry_size, as its default value.
	defaultWritten bool
}

const defaultMaxEntrySize = 8 << 20

// MaxEntrySizeIsSet reports whether somebody chose MaxEntrySize, by changing it or by writing it in the file.
func (l Limits) MaxEntrySizeIsSet() bool {
	return l.MaxEntrySize != defaultMaxEntrySize || l.defaultWritten
}

// Default returns a new Config with the settings of an empty file in the working directory.
func Default() *Config {
	return &Config{
		DataDir: "./data",
		Memory:  128 << 20,
		Adapters: []Adapter{
			listener("resp", "127.0.0.1:6379", false), listener("websocket", "127.0.0.1:8080", false),
			listener("mqtt", "127.0.0.1:1883", true), listener("nats", "127.0.0.1:4222", true), listener("admin", "127.0.0.1:8222", true),
		},
		Limits: Limits{MaxEntrySize: defaultMaxEntrySize, MaxConnections: 20000, MaxClientMemory: 256 << 20, MaxValueMemory: 256 << 20, MaxIndexMemory: 1 << 30, MinFreeDisk: 256 << 20},
	}
}

func listener(typ, address string, optional bool) Adapter {
	adapter, _ := NewAdapter(typ, map[string]any{"listen": address}) // a type and a string are always accepted
	adapter.optional = optional
	return adapter
}

// NeedsRestart returns the top-level keys, other than streams and users, in which two configurations differ.
func (c *Config) NeedsRestart(other *Config) (keys []string) {
	for _, setting := range []struct {
		key  string
		same bool
	}{
		{"data_dir", c.DataDir == other.DataDir},
		{"sync", c.SyncInterval == other.SyncInterval},
		{"memory", c.Memory == other.Memory},
		{"allow_anonymous", c.AllowAnonymous == other.AllowAnonymous},
		{"adapters", slices.EqualFunc(c.Adapters, other.Adapters, func(a, b Adapter) bool { return a.Type == b.Type && a.node.Equal(b.node) })},
		{"limits", c.Limits == other.Limits},
		{"cluster", c.Cluster.equal(other.Cluster)},
	} {
		if !setting.same {
			keys = append(keys, setting.key)
		}
	}
	return keys
}
