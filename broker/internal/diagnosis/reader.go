package diagnosis

import (
	"hash/maphash"
	"slices"
)

const (
	// mostReaders is how many of the latest readers are remembered, at least. Twice as many may be.
	mostReaders = 100_000
	// mostConnections is how many connections of one reader are remembered.
	mostConnections = 8
	// briefReads is the most reads on a connection whose client is taken to connect for each poll.
	briefReads = 3
	// silence is the least time without a read after which a member counts as absent, if nothing else shows that.
	silence = 30 * second
)

// rhythm is the longest recent pause of something that recurs, in milliseconds.
type rhythm int64

// learn takes a pause that has just ended. A rhythm grows in steps, so that one outage does not pass for a habit.
// It shrinks by a tenth of the time that passes.
func (r *rhythm) learn(pause int64) {
	pause = max(pause, 0)
	*r = rhythm(max(min(pause, max(silence, 4*int64(*r))), int64(*r)-pause/10))
}

// patience returns how long a pause has to be to stand out, which is at least least.
func (r rhythm) patience(least int64) int64 { return max(2*int64(r), least) }

// Presence is what its connections say about a consumer.
type Presence uint8

const (
	// Unknown is for a consumer that has not read since the broker started, or whose protocol has no sessions.
	Unknown Presence = iota
	// Connected means that a connection on which it has read is still open.
	Connected
	// Polling means that it has no open connection, but has a habit of connecting for each read.
	Polling
	// Disconnected means that its connections have closed.
	Disconnected
)

// Reader is how a consumer has been reading.
type Reader struct {
	// Protocol is empty if the consumer is not remembered.
	Protocol string
	Presence Presence
	rhythm   rhythm
}

type readerRecord struct {
	Reader
	readAt      int64
	connections []<-chan struct{}
	reads       int // since it last had no open connection
	wasBrief    bool
}

// Readers remembers how the latest consumers read. It keeps hashes, since names can be long. Its zero value is ready
// to use.
type Readers struct{ recent, older map[uint64]*readerRecord }

var seed = maphash.MakeSeed()

func readerKey(stream, group, consumer string) uint64 {
	return maphash.Comparable(seed, [...]string{stream, group, consumer})
}

func (rs *Readers) record(stream, group, consumer string) *readerRecord {
	key := readerKey(stream, group, consumer)
	r := rs.recent[key]
	if r != nil {
		return r
	} else if r = rs.older[key]; r == nil {
		r = new(readerRecord)
	}
	if rs.recent == nil || len(rs.recent) >= mostReaders {
		rs.recent, rs.older = map[uint64]*readerRecord{}, rs.recent
	}
	rs.recent[key] = r
	return r
}

// Read notes that a consumer asks for entries. closed is closed with its connection, and is nil if the end of the
// connection says nothing about the consumer.
func (rs *Readers) Read(now int64, stream, group, consumer, protocol string, closed <-chan struct{}) {
	r := rs.record(stream, group, consumer)
	restarted := false
	if closed == nil {
		r.connections = nil
	} else if !slices.Contains(r.connections, closed) {
		had := len(r.connections) > 0
		if r.connections = slices.DeleteFunc(r.connections, isClosed); len(r.connections) == 0 {
			r.wasBrief, restarted, r.reads = had && r.reads <= briefReads, had && r.reads > briefReads, 0
		} else if len(r.connections) == mostConnections {
			r.connections = slices.Delete(r.connections, 0, 1)
		}
		r.connections = append(r.connections, closed)
	}
	if r.readAt != 0 && !restarted {
		r.rhythm.learn(now - r.readAt)
	}
	r.Protocol, r.Presence, r.readAt, r.reads = protocol, Unknown, now, r.reads+1
}

// Left notes that a push member has left.
func (rs *Readers) Left(stream, group, consumer, protocol string) {
	*rs.record(stream, group, consumer) = readerRecord{Reader: Reader{Protocol: protocol, Presence: Disconnected}}
}

// Of describes a consumer.
func (rs *Readers) Of(stream, group, consumer string) Reader {
	key := readerKey(stream, group, consumer)
	r := rs.recent[key]
	if r == nil {
		r = rs.older[key]
	}
	switch {
	case r == nil:
		return Reader{}
	case len(r.connections) == 0:
		return r.Reader
	case slices.ContainsFunc(r.connections, func(c <-chan struct{}) bool { return !isClosed(c) }):
		return Reader{r.Protocol, Connected, r.rhythm}
	case r.wasBrief && r.reads <= briefReads:
		return Reader{r.Protocol, Polling, r.rhythm}
	}
	return Reader{r.Protocol, Disconnected, r.rhythm}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
