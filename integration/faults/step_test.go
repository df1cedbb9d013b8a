package faults

import (
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/testkit/powerloss"
)

// phase is what a broker is doing when it changes its disk.
type phase string

const (
	recovering    phase = "recovery"
	replaying     phase = "checkpoint in recovery"
	committing    phase = "commit"
	checkpointing phase = "checkpoint"
	compacting    phase = "compaction"
	recording     phase = "record of the synced index"
	closing       phase = "close"
)

// step is a place in the broker's code that changes the disk.
type step struct {
	phase phase
	// site is the kind, the file and the last two calls that lead there, as in
	// "sync blocks/N in write>writeBlocks". It is found on the stack, so a new
	// one is seen unasked.
	site string
}

func (s step) String() string { return s.site + " (" + string(s.phase) + ")" }

func (s step) is(kind powerloss.Kind) bool { return strings.HasPrefix(s.site, string(kind)+" ") }

func (s step) isSync() bool { return s.is(powerloss.Sync) || s.is(powerloss.SyncDir) }

// stepOf must be called within the operation. It does not tell a compaction from
// another checkpoint.
func stepOf(op powerloss.Op) step {
	calls := stack()
	inShard, inWAL := calls.in("broker/internal/shard"), calls.in("wal", "wal/internal/recovery", "wal/internal/store")
	s := step{checkpointing, string(op.Kind) + " " + fileOf(op) + " in " + strings.Join(inWAL[max(0, len(inWAL)-2):], ">")}
	switch {
	case slices.Contains(inWAL, "recordSynced"):
		s.phase = recording
	case slices.Contains(inShard, "replay"):
		s.phase = replaying
	case slices.Contains(inShard, "Open"):
		s.phase = recovering
	case slices.Contains(inShard, "Close"):
		s.phase = closing
	case slices.Contains(inShard, "commitOpenBatch"):
		s.phase = committing
	}
	return s
}

// fileOf returns the operation's path within the data directory, with N for a number.
func fileOf(op powerloss.Op) string {
	folder, name := path.Split(strings.TrimPrefix(op.Path, "data/"))
	if name[0] == '0' {
		name = "N" + strings.TrimRight(strings.TrimLeft(name, "-0123456789"), ".0123456789")
	}
	return folder + name
}

// calls is the full names of functions, outermost first.
type calls []string

func stack() (c calls) {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		c = append(c, frame.Function)
	}
	slices.Reverse(c)
	return c
}

// in returns the bare names of those that lie in some of the module's packages. A
// closure counts as the function around it.
func (c calls) in(packages ...string) (names []string) {
	for _, function := range c {
		pkg, rest, _ := strings.Cut(strings.TrimPrefix(function, "github.com/weirmq/weir/"), ".")
		if slices.Contains(packages, pkg) {
			parts := slices.DeleteFunc(strings.Split(rest, "."), func(part string) bool {
				return strings.HasPrefix(part, "func") || strings.HasPrefix(part, "deferwrap")
			})
			names = append(names, parts[len(parts)-1])
		}
	}
	return slices.Compact(names)
}
