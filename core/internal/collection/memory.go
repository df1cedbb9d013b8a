package collection

import (
	"slices"
	"sync"
	"unsafe"
)

// Go's allocator rounds a small object up to a size class, and a larger one to whole pages.
const largestSmall, pageSize = 32 << 10, 8 << 10

var sizeClasses = sync.OnceValue(func() (sizes []int) {
	for size := 16; size <= largestSmall; size = sizes[len(sizes)-1] + 1 {
		sizes = append(sizes, cap(slices.Grow([]byte(nil), size)))
	}
	return sizes
})

// Allocated returns the memory that an allocation of that many bytes takes.
func Allocated(bytes int) int64 {
	switch {
	case bytes == 0:
		return 0
	case bytes <= 16: // tiny objects share a block, which any one of them keeps alive
		return 16
	case bytes > largestSmall:
		return (int64(bytes) + pageSize - 1) / pageSize * pageSize
	}
	sizes := sizeClasses()
	i, _ := slices.BinarySearch(sizes, bytes)
	return int64(sizes[i])
}

// bytesOf returns the memory of s, which must not be changed. A string takes 8 bytes less of an item than a slice does.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
