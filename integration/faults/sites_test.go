package faults

import (
	"maps"
	"slices"
)

// neededSyncs are those without which a client is let down or a start refused.
// Each is left out after the given crash, since some matter only then.
var neededSyncs = map[string]ending{
	"syncdir log in Recover>create":               {},
	"syncdir data in Recover>create":              {},
	"syncdir . in Recover>create":                 {},
	"sync LOGSTATE.new in Recover>create":         {},
	"sync log/N in finishRecovery>cutAndSyncTail": unsyncedEntry,
	"syncdir log in Recover>finishRecovery":       unsyncedSegment,
	"sync LOGSTATE in Recover>finishRecovery":     {},
	"syncdir data in Recover>finishRecovery":      {},
	"sync log/N in Sync>sync":                     unsyncedEntry,
	"sync log/N in finalSync>sync":                {},
	"sync log/N in Append>append":                 {},
	"syncdir log in append>recordNewSegment":      {},
	"sync LOGSTATE in DropThrough>storeRecord":    {},
	"sync MANIFEST.new in prepare>commit":         {},
	"sync MANIFEST.twin.new in prepare>commit":    {},
	"syncdir data in prepare>commit":              {},
	"sync state/N in write>writeState":            {},
	"syncdir state in write>writeState":           {},
	"sync blocks/N in write>writeBlocks":          {},
	"syncdir blocks in write>writeBlocks":         {},
	"sync MANIFEST.new in write>commit":           {},
	"syncdir data in write>commit":                {},
}

// unseenSyncs keep promises that no client can see broken by a crash alone. The
// tests of package wal check those, and fail without each of these syncs.
var unseenSyncs = map[string]string{
	"sync LOGSTATE in recordNewSegment>storeRecord":  "lets a start notice that the newest segment has been deleted",
	"sync LOGSTATE in Close>storeRecord":             "lets a start tell damage to the last entries from an unfinished write",
	"sync LOGSTATE in run>recordSynced":              "does so after a power cut",
	"syncdir log in DropThrough>unlink":              "keeps freed space free; a start deletes a segment that has come back",
	"sync state/N.twin in write>writeState":          "only a repair reads the twin",
	"sync MANIFEST.twin.new in write>commit":         "only a repair needs the twin; a start rewrites a bad one",
	"sync MANIFEST.twin.new in updateTwin>commit":    "likewise",
	"syncdir data in updateTwin>commit":              "keeps the twin from listing files that the start then deletes",
	"sync set-aside/N.torn in setAsideTorn>setAside": "keeps a copy of bytes that no client was told of",
	"syncdir set-aside in setAside>syncAside":        "likewise",
	"syncdir data in setAside>syncAside":             "likewise",
}

var writesAndRenames = []string{
	"write LOGSTATE.new in Recover>create",
	"rename LOGSTATE in Recover>create",
	"write set-aside/N.torn in setAsideTorn>setAside",
	"truncate log/N in finishRecovery>cutAndSyncTail",
	"write log/N in finishRecovery>cutAndSyncTail",
	"create log/N in Recover>finishRecovery",
	"write LOGSTATE in Recover>finishRecovery",
	"remove log/N in finishRecovery>removeSegments",
	"write MANIFEST.twin.new in updateTwin>commit",
	"rename MANIFEST.twin in updateTwin>commit",
	"write log/N in Append>append",
	"write log/N in Sync>pad",
	"truncate log/N in Close>finalSync",
	"write LOGSTATE in recordNewSegment>storeRecord",
	"write LOGSTATE in DropThrough>storeRecord",
	"write LOGSTATE in Close>storeRecord",
	"write LOGSTATE in run>recordSynced",
	"write MANIFEST.new in prepare>commit",
	"write MANIFEST.twin.new in prepare>commit",
	"rename MANIFEST in prepare>commit",
	"rename MANIFEST.twin in prepare>commit",
	"write state/N in write>writeState",
	"write state/N.twin in write>writeState",
	"write blocks/N in write>writeBlocks",
	"write MANIFEST.new in write>commit",
	"write MANIFEST.twin.new in write>commit",
	"rename MANIFEST in write>commit",
	"rename MANIFEST.twin in write>commit",
	"remove blocks/N in Remove>remove",
}

// allSites are those that a test must come to. It treats any other alike.
var allSites = slices.Concat(slices.Sorted(maps.Keys(neededSyncs)), slices.Sorted(maps.Keys(unseenSyncs)), writesAndRenames)

// phaseSteps follow each kind of checkpoint from its first write to its last sync,
// and a compaction on to the removal of the files that it has emptied.
var phaseSteps = slices.Concat(
	checkpointSteps(checkpointing), checkpointSteps(replaying), checkpointSteps(compacting),
	[]step{{compacting, "remove blocks/N in Remove>remove"}},
)

func checkpointSteps(p phase) []step {
	return []step{
		{p, "write blocks/N in write>writeBlocks"}, {p, "write state/N in write>writeState"},
		{p, "rename MANIFEST in write>commit"}, {p, "syncdir data in write>commit"},
	}
}
