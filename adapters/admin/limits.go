package admin

import "time"

// Every limit here is stated in docs/admin.md.
const (
	maxHeadBytes = 512 << 10 // two of the longest names, percent-encoded
	maxBodyBytes = 1 << 20   // of anything but a publish

	maxPublishFields = 500_000 // of all entries together; an empty field costs memory too

	defaultCount  = 100    // entries in a page
	defaultLimit  = 1000   // streams or groups in a page
	maxCount      = 10_000 // of either, and of the entries or IDs in a request
	maxEntryBytes = 1 << 20
	maxNested     = 1000 // a group's members, and a dead-letter stream's sources

	mostBackups = 4 // at once, since each holds a file open

	mostSeries   = 1000 // streams with metrics of their own, and groups
	longestLabel = 200

	maxWait   = 5 * time.Minute
	heartbeat = 15 * time.Second

	headTime    = 10 * time.Second
	requestTime = 2 * time.Minute // for the head and the body
	idleTime    = 2 * time.Minute
	finishTime  = 5 * time.Second // for requests in progress when the broker stops

	leaderWait  = 3 * time.Second        // for which a request waits for an election
	leaderPause = 50 * time.Millisecond  // between its attempts to reach a leader
	probeTime   = 500 * time.Millisecond // for the leader to take a follower's health check
)

// maxPublishBytes leaves room for the largest entry as base64, or as text in which
// every byte has a two-byte escape, and for the rest of the request.
func maxPublishBytes(maxEntrySize int) int { return 2*maxEntrySize + maxBodyBytes }
