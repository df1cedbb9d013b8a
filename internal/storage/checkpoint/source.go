package checkpoint

import "iter"

// BlockAccess is how the engine reaches the blocks that have left memory.
type BlockAccess struct {
	Reader Reader
	// ReadCached, if not nil, is [Store]'s ReadCachedBlock. It may be called under the engine's lock.
	ReadCached func(Extent) ([]byte, bool)
	// CacheSize is the most bytes of such blocks to cache.
	CacheSize int64
	// Unlocked runs load without the engine's lock, so other operations may use the engine meanwhile.
	Unlocked func(load func())
	// Background starts load on another goroutine. If it reports false, load does not run.
	Background func(load func()) bool
}

// Usage is the memory that entries take.
type Usage struct {
	// Unplanned is the bytes that no checkpoint's plan has yet. Unwritten adds the bytes that a checkpoint is
	// writing now.
	Unplanned, Unwritten int64
}

// Loss is entries of one stream that a repair gives up.
type Loss struct {
	Stream string
	// Entries is how many were lost, and their IDs run from From to To. If Entries is 0,
	// the number is unknown and may be zero. Any lost entries then lie between From and To,
	// or after From if To is empty. From and To are empty for delayed and redriven entries.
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

// Source is the engine's side of checkpoints. Like the engine, it is for one goroutine at a time.
type Source interface {
	// Restore fills a new engine from a checkpoint, and must come before anything else.
	Restore(with BlockAccess, m Manifest, sections func(restore func(key, value []byte) error) error) error
	// Usage returns the memory that entries take outside the cache.
	Usage() Usage
	// Cached returns the memory that the cache takes.
	Cached() int64
	// Files describes the block files as they are now, leaving out damaged ones.
	Files() []File
	// MarkDamaged marks a file as damaged, so that no plan moves or merges its blocks.
	MarkDamaged(file uint64)
	// Held reports whether a reader is keeping a file's space from being freed.
	Held(file uint64) bool
	// Shorten limits the next plan, which must move the file, to the blocks that start at
	// or after from. The earlier blocks stay, and the file then ends with the last of them.
	Shorten(file uint64, from int64)
	// CheckMerges keeps the next plan from merging a block that cannot be read. It may release
	// the engine's lock through BlockAccess.Unlocked.
	CheckMerges(merge int64) Preparation
	// Repack has the next plan rewrite up to limit bytes of blocks, leaving out the
	// fields of their removed entries.
	Repack(limit int64) Preparation
	// RepackSparse is Repack for only the blocks of delayed entries and hidden streams that have few
	// live entries left. It does nothing unless those blocks take worth bytes of the disk.
	RepackSparse(limit, worth int64) Preparation
	// PlanAhead does most of the work of the next Plan, if that is more than workPerPause
	// sections. It calls pause after about that many, and others may use the engine during
	// pause. Plan must follow with the same move and merge, and nothing that changes files
	// may come between.
	PlanAhead(move []uint64, merge int64, workPerPause int, pause func())
	// Plan returns a checkpoint of what has changed since the previous plan. That plan must
	// be finished, and the open batch must be empty. The new block file also receives the
	// blocks of the files in move, and up to merge bytes of small blocks from other files.
	// Once the plan is durable, call written, with or without the engine's lock, and then
	// call Finish.
	Plan(move []uint64, merge int64) (plan *Plan, written func())
	// Finish frees the memory and files that the latest plan has replaced.
	Finish()
	// Dead returns the files whose blocks have all been removed, even those that an
	// unfinished plan copies.
	Dead() []uint64
	// Detach returns a function that loads the blocks which an unfinished plan copies from
	// a dead file, so that the file can be deleted. The function needs no lock.
	Detach(file uint64) func() error
	// Release tells the engine that the durable manifest no longer lists these dead files.
	// The checkpoint's sections may still name their blocks, provided that the log after the
	// checkpoint removes those blocks.
	Release(files []uint64)
	// DeadTails returns the files that end in removed blocks, each with the size that it would have without them.
	// It returns none while a plan is unfinished.
	DeadTails() []File
	// ReleaseTails tells the engine that the durable manifest lists the sizes from DeadTails.
	ReleaseTails(files []File)
	// Missing returns the files with released blocks that the log so far has not removed.
	Missing() []uint64
	// Unused returns the files that no checkpoint or reader needs. It returns each only once.
	Unused() []uint64
	// Shortened returns the files that can now be truncated, because no checkpoint or reader
	// needs their ends. It returns each only once.
	Shortened() []uint64
	// Refuse makes appends fail with reason. An empty reason allows them again.
	Refuse(reason string)

	// Count returns the number of streams, and of entries in all of them.
	Count() (streams, entries int64)
	// ReplayAfterGap applies what it safely can of the batches that follow a gap in the log. It keeps
	// their entries, the creation, naming, expiry and removal of streams, and the creation of
	// groups. batches yields nil for each gap.
	ReplayAfterGap(batches iter.Seq[[]byte]) ([]Loss, []Rename)
	// NoteGap records in each stream where a declared group should start if a gap in the log
	// has lost the group. That is after the stream's present last ID if atLastID is set, and
	// otherwise at its beginning. A stream that already has such a note keeps it.
	NoteGap(atLastID bool)
	// GiveUpBlocks removes the blocks in those files that cannot be read, and any
	// in released files.
	GiveUpBlocks(files []uint64) ([]Loss, error)
}
