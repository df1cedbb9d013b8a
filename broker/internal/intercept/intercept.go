// Package intercept is the broker's view of its log, and the way for a test to
// stand between the two.
package intercept

import "context"

// Log makes batches durable. One goroutine uses it.
type Log interface {
	// Append hands the next batch to the operating system.
	Append(batch []byte) error
	// Sync makes everything appended survive a power cut.
	Sync() error
	// DropThrough lets go of batches that a durable checkpoint holds.
	DropThrough(index uint64) error
	// Close syncs, and lets go of the data directory.
	Close() error
}

type key struct{}

// With returns a context that makes a broker opened with it use wrap's result
// as its log.
func With(ctx context.Context, wrap func(Log) Log) context.Context {
	return context.WithValue(ctx, key{}, wrap)
}

// Apply wraps log as the context asks, if it does.
func Apply(ctx context.Context, log Log) Log {
	if wrap, ok := ctx.Value(key{}).(func(Log) Log); ok {
		return wrap(log)
	}
	return log
}
