package disk

import (
	"os"
	"reflect"
	"unsafe"

	tidwall "github.com/tidwall/wal"
)

// The log library has no options for two things that every reply waits for, so the
// appender reaches in. The library's version is pinned, and tests hold this to it.

// tailBuffer returns the library's copy in memory of its newest segment. It starts
// that afresh for each segment and grows it by append, which allocates and moves five
// bytes for each one logged. The appender passes one buffer from segment to segment.
func tailBuffer(log *tidwall.Log) *[]byte {
	segments := reflect.ValueOf(log).Elem().FieldByName("segments")
	return private[[]byte](segments.Index(segments.Len()-1), "ebuf")
}

// tailFile returns where the library keeps its newest segment's file. Its own Sync also
// waits for the file's times to be stored.
func tailFile(log *tidwall.Log) **os.File { return private[*os.File](reflect.ValueOf(log), "sfile") }

func private[T any](pointer reflect.Value, name string) *T {
	field := pointer.Elem().FieldByName(name)
	return reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Interface().(*T)
}
