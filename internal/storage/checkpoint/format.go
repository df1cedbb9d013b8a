package checkpoint

// FormatVersion is the version of everything that Weir stores: log entries, the
// log's state record, the files of a checkpoint, and backups. Weir writes this
// version and reads every version up to it, in any mix.
//
// Raise it when a batch or a section can hold something that an earlier release does
// not know. Every start rewrites the state record before anything else is
// logged, so that release then refuses the directory.
const FormatVersion = 2
