package disk

import (
	"reflect"
	"unsafe"

	tidwall "github.com/tidwall/wal"
)

// tailBuffer returns the library's copy in memory of its newest segment.
//
// The library starts that copy afresh for each segment and grows it by append,
// which allocates and moves five bytes for each one logged, on the goroutine
// that every reply waits for. It has no option for this, so the appender reaches
// in and passes one buffer from segment to segment. The library's version is
// pinned, and a test holds this to it.
func tailBuffer(log *tidwall.Log) *[]byte {
	segments := reflect.ValueOf(log).Elem().FieldByName("segments")
	field := segments.Index(segments.Len() - 1).Elem().FieldByName("ebuf")
	return reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Interface().(*[]byte)
}
