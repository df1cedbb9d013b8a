package checkpoint

// Damage is what is wrong with one file.
type Damage struct {
	// Path is absolute. Problem is a clause, such as "the file is missing".
	Path, Problem string
}

// Salvage is a locked data directory that has been read in full and not
// changed. ReadBlock may be called on any goroutine, and returns the intact
// frames even of a file whose header or length is bad. The other methods are for
// one goroutine at a time.
type Salvage interface {
	Reader
	// Damage lists every damaged or missing file, twins included. What a crash
	// explains is not damage: a torn tail, an unfinished checkpoint, or one copy of
	// the manifest a step behind the other.
	Damage() []Damage
	// Beyond returns why no repair is possible, or nil if one is. Sections, Replay
	// and Rebuild return the same error.
	Beyond() error
	// Manifest describes the checkpoint, from whichever copy is good.
	Manifest() Manifest
	// Sections is like [Store.Sections], and reads whichever copies are good.
	Sections(restore func(key, value []byte) error) error
	// DamagedFiles returns the block files of Manifest that are missing or have
	// any damage, in order.
	DamagedFiles() []uint64
	// Replay visits the batches after the checkpoint in order: first the unbroken
	// run, with whole set, then the intact ones beyond the first gap. A batch is
	// valid during the call. lost reports whether a batch after the checkpoint
	// that may have been acknowledged is unreadable or missing. A power cut can
	// leave a gap among batches that were never synced, and that is no loss.
	Replay(visit func(index uint64, batch []byte, whole bool) error) (lost bool, err error)
	// LostAfter reports whether an acknowledged batch may have been lost after index. Pass
	// the last index that Replay visited, or the checkpoint's index if it visited none.
	LostAfter(index uint64) bool
	// LastIndex returns the greatest index that anything in the directory mentions.
	LastIndex() uint64
	// Rebuild makes plan the checkpoint, with healthy twins, and starts an empty
	// log after it. The plan's index must be above LastIndex, its Sections are
	// changes to those of Manifest, and it must list none of DamagedFiles. Its
	// Blocks may call ReadBlock.
	//
	// Every damaged file, and the whole old log if any of it was damaged, moves
	// into set-aside/; setAside holds their absolute paths there. Interrupted at
	// any point, Rebuild leaves a directory that either opens correctly, or is
	// refused and can be repaired again with no further loss. Once it has changed
	// anything, only Close may be called.
	Rebuild(plan *Plan) (setAside []string, err error)
	// Close unlocks the directory.
	Close() error
}
