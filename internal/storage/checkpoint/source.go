package checkpoint

import "iter"

// Shelving is how the engine reaches the blocks that have left memory.
type Shelving struct {
	Reader Reader
	// CacheSize is the most bytes of such blocks to keep at hand.
	CacheSize int64
	// Outside runs load while other operations may use the engine.
	Outside func(load func())
	// Background starts load on another goroutine, unless it reports false.
	Background func(load func()) bool
}

// Usage is the memory that entries take.
type Usage struct {
	// Fresh is what no checkpoint has planned yet, and Unwritten that together
	// with what a checkpoint is writing.
	Fresh, Unwritten int64
}

// Loss is entries of one stream that a repair gives up.
type Loss struct {
	Stream string
	// Entries is how many, with IDs from From to To. If it is 0 their number is
	// unknown, and may be none: they lie between From and To, or after From if To
	// is empty. Delayed and redriven entries have neither.
	Entries  int64
	From, To string
}

// Rename is a stream whose name a repair has to make up.
type Rename struct {
	// From is its last known name, and empty if none is known.
	From, To string
}

// Preparation reads blocks for the next plan. It runs once, before that plan and without
// the engine's lock. It calls failed for each block that it cannot read, and reports
// whether it has found any work for the plan.
type Preparation func(failed func(file uint64, err error)) bool

// Source is the engine's side of checkpoints. Its methods are used as the
// engine's own are, by one goroutine at a time.
type Source interface {
	// Restore fills a new engine from a checkpoint, and must come before anything else.
	Restore(with Shelving, m Manifest, sections func(restore func(key, value []byte) error) error) error
	// Usage returns the memory that entries take outside the cache.
	Usage() Usage
	// Cached returns the memory that the cache takes.
	Cached() int64
	// Files describes the block files as they are now, but for damaged ones.
	Files() []File
	// Distrust keeps a file's blocks where they are from now on.
	Distrust(file uint64)
	// Held reports whether a reader would keep a file's space from being freed.
	Held(file uint64) bool
	// Shorten makes the next plan, which must move the file, leave the blocks that
	// start before an offset. The file then ends with the last of those.
	Shorten(file uint64, from int64)
	// CheckMerges keeps the next plan from merging a block that cannot be read.
	CheckMerges(merge int64) Preparation
	// Repack has the next plan rewrite up to limit bytes of blocks, leaving out the
	// fields of their removed entries.
	Repack(limit int64) Preparation
	// Plan takes what has changed since the plan before, which must be finished.
	// The open batch must be empty. Blocks in the files to move go into the new
	// file too, and so do up to merge bytes of small blocks from other files. Once
	// the plan is durable, call written, with or without the engine's lock, and
	// then Finish.
	Plan(move []uint64, merge int64) (plan *Plan, written func())
	// Finish lets go of the memory and files that the latest plan has replaced.
	Finish()
	// Dead returns the files whose blocks have all been removed, even those that an
	// unfinished plan copies.
	Dead() []uint64
	// Detach returns a function that lets an unfinished plan do without a dead file.
	// It needs no lock.
	Detach(file uint64) func() error
	// Release is for dead files that the durable manifest has stopped listing. Its
	// sections may still name them, if the log after it removes those blocks.
	Release(files []uint64)
	// DeadEnds describes the files that end in removed blocks, as they would be without
	// those, and ReleaseEnds is Release for them. There are none while a plan is unfinished.
	DeadEnds() []File
	ReleaseEnds(files []File)
	// Missing returns the files with released blocks that the log so far has not removed.
	Missing() []uint64
	// Unused returns, once, the files that no checkpoint or reader needs.
	Unused() []uint64
	// Shortened returns, once, the files whose ends no checkpoint or reader needs.
	Shortened() []uint64
	// Refuse makes appends fail with a reason, until it is given "".
	Refuse(reason string)

	// Count returns the number of streams, and of entries in all of them.
	Count() (streams, entries int64)
	// Rescue keeps what it can of the batches that follow a gap in the log: their
	// entries, the making, naming, expiry and removal of streams, and the making of
	// groups. batches yields nil for each gap.
	Rescue(batches iter.Seq[[]byte]) ([]Loss, []Rename)
	// NoteGap tells each stream that has not been told yet where a declared group starts
	// if a gap has lost it: after the stream's present last ID, or else at its beginning.
	NoteGap(atLastID bool)
	// GiveUpBlocks removes the blocks in those files that cannot be read, and any
	// in released files.
	GiveUpBlocks(files []uint64) ([]Loss, error)
}
