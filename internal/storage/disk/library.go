package disk

import (
	"os"
	"reflect"
	"unsafe"

	tidwall "github.com/tidwall/wal"
)

// The appender uses reflection to reach two unexported fields of the log library. This
// depends on the version in go.mod, and the tests fail if the fields change.

// tailBuffer returns the library's in-memory copy of its newest segment. The library starts
// each segment with an empty buffer and grows it with append, which allocates about five
// bytes for each byte logged. Its API cannot supply a buffer or turn the copy off, so the
// appender sets this field to reuse one buffer for every segment.
func tailBuffer(log *tidwall.Log) *[]byte {
	segments := reflect.ValueOf(log).Elem().FieldByName("segments")
	return private[[]byte](segments.Index(segments.Len()-1), "ebuf")
}

// tailFile returns the field that holds the newest segment's file, so that the appender can
// call fdatasync. The library's Sync calls fsync, which also waits for the file's timestamps.
func tailFile(log *tidwall.Log) **os.File { return private[*os.File](reflect.ValueOf(log), "sfile") }

func private[T any](pointer reflect.Value, name string) *T {
	field := pointer.Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Interface().(*T)
}
