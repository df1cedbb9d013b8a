package checkpoint

import "io"

// PutFile receives one file of a copy of a data directory. The name is relative to the
// directory and uses slashes. PutFile calls write once, which writes size bytes or fails.
type PutFile func(name string, size int64, write func(io.Writer) error) error

// Bytes puts a file whose contents are in memory.
func (put PutFile) Bytes(name string, data []byte) error {
	return put(name, int64(len(data)), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Snapshot is a checkpoint and the log after it, as they were at one moment. Its
// files stay on the disk until they have been copied, or until Release or the
// closing of the log. It is safe for concurrent use.
type Snapshot interface {
	// Size returns about how many bytes Copy yields.
	Size() int64
	// Copy yields the files of a data directory that was stopped cleanly at that
	// moment. It checks every byte, and may be called once.
	Copy(put PutFile) error
	// KeepsDeletedFiles reports whether the snapshot is delaying the removal or truncation of a file.
	KeepsDeletedFiles() bool
	// Release may be called more than once. A Copy that is under way may then fail.
	Release()
}
